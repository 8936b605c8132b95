# The manual and both references as one site. .ci/reference.py gathers the pages into source/, beside a copy of this file.
site_name: snugbatch
docs_dir: source
site_dir: html
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - README.md
  - docs/building.md
  - docs/tutorial-cpp.md
  - docs/tutorial.md
  - docs/concepts.md
  - docs/data.md
  - docs/limits.md
  - docs/batches.md
  - docs/cpp.md
  - docs/python.md
  - docs/frameworks.md
  - docs/command-line.md
  - docs/troubleshooting.md
  - docs/benchmarks.md
  - docs/architecture.md
  - CHANGELOG.md
  - Reference:
      - docs/reference/README.md
      - docs/reference/options.md
      - docs/reference/formats.md
      - docs/reference/peers.md
      - The C++ reference: cpp/index.html
      - python.md
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [!ENV SNUGBATCH_PYTHON_SOURCE]
          options:
            allow_inspection: false
            extensions: [griffe_sphinx, fence_examples.py]
            filters: ["!^_", "^__(version|init|call|len|iter)__$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
