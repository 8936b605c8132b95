"""The page of ``snugbatch compare --html``, in a real browser."""

import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

playwright = pytest.importorskip("playwright.sync_api")

PROGRAM = os.environ.get("SNUGBATCH_PROGRAM")
COMMAND = [PROGRAM] if PROGRAM else [sys.executable, "-m", "snugbatch"]
INCLUDE = Path(__file__).parents[2] / "include"
RNG = np.random.default_rng(0)
SECONDS = RNG.gamma(3, 3, 4000).round(2)
PAIRS = RNG.integers(1, 80, (600, 2))
MANY_SETTINGS = (
    "--max-padded 900 --max-count 12 --max-padded-per-axis ,500 --quadratic 90 --overhead 2 --world-size 2 "
    "--seed 18446744073709551615 --buckets count:5 --oversize skip --tail drop --accumulate 2 --size-multiple 2 "
    "--length-multiple 4 --worst-first --weight samples"
)


def snugbatch(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def make_report(folder, lengths, flags):
    np.savetxt(folder / "lengths.txt", lengths, fmt="%g", delimiter="\t")
    report = snugbatch(folder, "compare", "lengths.txt", *flags.split(), "--html", "report.html", "--json")
    first, *others = json.loads(report)["variants"]
    return folder / "report.html", [first, *json.loads(report)["imitations"], *others]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return make_report(tmp_path_factory.mktemp("speech"), SECONDS, "--max-padded 120 --world-size 4")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return make_report(tmp_path_factory.mktemp("pairs"), PAIRS, MANY_SETTINGS)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        if not path and not Path(driver.chromium.executable_path).exists():
            pytest.skip("Chromium is not installed")
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs anything, opens a dialog or asks for another file."""
    contexts, events = [], []

    def open_page(path, width=1200, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        page = contexts[-1].new_page()
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not events


def boxes(page, selector):
    script = "all => all.filter(e => e.getClientRects().length).map(e => e.getBoundingClientRect().toJSON())"
    return page.eval_on_selector_all(selector, script)


def snippet(page, title):
    return page.locator(".code", has=page.get_by_role("heading", name=title)).locator("pre").text_content()


def test_each_bar_is_drawn_to_its_figures(visit, speech):
    path, variants = speech
    page = visit(path)
    bars, reals, idles = (boxes(page, f"#time .bar{part}") for part in ["", " .real", " .idle"])
    assert len(bars) == len(variants)
    for variant, bar, real, idle in zip(variants, bars, reals, idles, strict=True):
        assert real["width"] / bar["width"] == pytest.approx(1 - variant["waste"], abs=0.005)
        assert idle["width"] / bar["width"] == pytest.approx(variant["idle"], abs=0.005)
        assert idle["right"] == pytest.approx(bar["right"], abs=1)


def test_the_figures_beside_a_bar_are_its_parts(visit, speech):
    for row in visit(speech[0]).locator("#time tbody tr").all():
        waste, padding, idle = row.locator("td").all_text_contents()[1:4]
        assert row.locator(".bar").get_attribute("aria-label").endswith(f"padding {padding}, waiting {idle}")
        assert float(waste[:-1]) == pytest.approx(float(padding[:-1]) + float(idle[:-1]), abs=0.11)


def test_the_histogram_has_every_sample_and_the_bucket_edges(visit, speech):
    page = visit(speech[0])
    tips = page.locator("#lengths rect title").all_text_contents()
    end = float(tips[-1].split(":")[0].split(" to ")[1])
    assert sum(int(tip.split(": ")[1].split()[0]) for tip in tips) == (end > SECONDS).sum()
    plan = snugbatch(speech[0].parent, "plan", "lengths.txt", *speech[1][0]["flags"].split(), "--json")
    edges = json.loads(plan)["bucket_edges"]
    assert page.locator("#lengths line.edge").count() == sum(edge <= end for edge in edges) > 5


def test_the_drawn_steps_are_those_of_the_plan(visit, speech):
    path, variants = speech
    plan = snugbatch(path.parent, "plan", "lengths.txt", *variants[0]["flags"].split(), "--output", "-")
    batches = [SECONDS[json.loads(line)["indices"]] for line in plan.splitlines()[: 3 * 4]]
    page = visit(path)
    peers = ["Lhotse's buckets (imitated)", "group_by_length (imitated)"]
    captions = page.locator("#steps figcaption b").all_text_contents()
    assert captions == ["bucketing auto", *peers, "packing", "sorted", "random"]
    drawn = boxes(page, "#steps figure:first-child rect.padding")
    scales = [box["width"] / (len(batch) * batch.max()) for box, batch in zip(drawn, batches, strict=True)]
    assert scales == pytest.approx([scales[0]] * 12, rel=0.005)


@pytest.mark.parametrize("width", [320, 700, 1200])
def test_the_page_fits_the_screen_and_no_names_collide(visit, speech, pairs, width):
    for path, variants in [speech, pairs]:
        page = visit(path, width)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("#time .scroll").evaluate("e => e.scrollWidth <= e.clientWidth")
        names = boxes(page, "#trade-off text.name")
        assert len(names) == sum("refused" not in variant for variant in variants)
        for a, b in itertools.combinations(names, 2):
            side_by_side = min(a["right"], b["right"]) <= max(a["left"], b["left"])
            assert side_by_side or abs(a["top"] - b["top"]) > 0.7 * a["height"]


def test_a_refused_sampler_shows_its_reason(visit, pairs):
    reason = next(variant["refused"] for variant in pairs[1] if variant["name"] == "packing")
    assert reason in visit(pairs[0]).locator("#time table").inner_text()


def test_light_and_dark_follow_the_reader(visit, speech):
    script = "['color', 'backgroundColor'].map(key => +getComputedStyle(document.body)[key].match(/\\d+/)[0])"
    ink, paper = visit(speech[0], color_scheme="light").evaluate(script)
    assert ink < 60 < 200 < paper
    ink, paper = visit(speech[0], color_scheme="dark").evaluate(script)
    assert paper < 60 < 200 < ink


def test_the_button_copies_its_snippet(visit, speech):
    page = visit(speech[0], permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == snippet(page, "Python")


def test_names_stay_text(visit, tmp_path):
    name, field = "<img src=x onerror=alert(1)> 'a' \"b\" &amp; $HOME 日本.jsonl", "</pre><b id=x>n</b>"
    (tmp_path / name).write_text("\n".join(json.dumps({field: length}) for length in [1, 2, 3]))
    snugbatch(tmp_path, "compare", name, "--field", field, "--max-count", "2", "--html", "report.html")
    page = visit(tmp_path / "report.html")
    assert page.title() == page.locator("h1").text_content() == f"Batching {name}"
    assert page.locator("#lengths figcaption b").all_text_contents() == [field]
    assert page.locator("img, #x").count() == 0
    assert shlex.split(snippet(page, "Command line"))[2:5] == [name, "--field", field]


def batches_of_rank_1(page, folder):
    """Runs the page's command line."""
    snugbatch(folder, *shlex.split(snippet(page, "Command line"))[1:])
    batches = map(json.loads, (folder / "plan.jsonl").read_text().splitlines())
    return [batch["indices"] for batch in batches if batch["rank"] == 1]


def test_the_python_snippet_gives_the_batches_of_the_command(visit, pairs, monkeypatch):
    pytest.importorskip("torch")
    page = visit(pairs[0])
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    trained = mock.MagicMock()
    names = {"lengths": PAIRS, "dataset": range(len(PAIRS)), "collate": list}
    names |= {"mean_loss": trained.mean_loss, "optimizer": trained.optimizer}
    exec(snippet(page, "Python") + "\ntrain(1)", names)
    assert [call.args[0] for call in trained.mean_loss.call_args_list] == batches_of_rank_1(page, pairs[0].parent)
    planned = map(json.loads, (pairs[0].parent / "plan.jsonl").read_text().splitlines())
    scales = [batch["loss_scale"] for batch in planned if batch["rank"] == 1]
    assert [call.args[0] for call in trained.mean_loss.return_value.__mul__.call_args_list] == pytest.approx(scales)
    assert trained.optimizer.step.call_count == pairs[1][0]["updates"]


def compile_cpp_snippet(page, folder, *flags):
    compiler = shutil.which("c++")
    if not compiler or not Path("/usr/include/range/v3").exists():
        pytest.skip("needs a C++ compiler and range-v3")
    head, body = snippet(page, "C++").split("\n\n", 1)
    rows = ", ".join(f"{{{source}, {target}}}" for source, target in PAIRS)
    (folder / "main.cpp").write_text(f"""{head}
        #include <cstdio>
        const std::vector<std::array<int, 2>> lengths{{{rows}}};
        const int epoch = 0, rank = 1;
        void train(auto indices, double) {{ for (unsigned i : indices) std::printf("%u ", i); std::puts(""); }}
        int main() {{ {body} }}""")
    subprocess.run([compiler, "-std=c++20", f"-I{INCLUDE}", "main.cpp", *flags], cwd=folder, check=True)


def test_the_cpp_snippet_compiles(visit, pairs, tmp_path):
    compile_cpp_snippet(visit(pairs[0]), tmp_path, "-DSNUGBATCH_COMPILED", "-c", "-o", "main.o")
    assert (tmp_path / "main.o").exists()


@pytest.mark.slow
def test_the_cpp_snippet_gives_the_batches_of_the_command(visit, pairs, tmp_path):
    page = visit(pairs[0])
    compile_cpp_snippet(page, tmp_path, "-o", "main")
    lines = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    assert [list(map(int, line.split())) for line in lines] == batches_of_rank_1(page, pairs[0].parent)
