import os

import pytest

# TRL would report each trainer that a test makes, and Sentence Transformers would look each model up.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")

pytest.register_assert_rewrite("toy_training", "gradients")
