import shutil

import pytest

from support.torch_source import needs_blas

CALLER = """
on: push
jobs:
  pytorch:
    uses: torchship/actions/.github/workflows/build-pytorch.yml@v1
    permissions:
      contents: read
    with:
      ref: main
      pin-file: .torch_pin
      repository: {url}
      python-version: "3.11"
      required-space: "1"
  report:
    needs: pytorch
    runs-on: ubuntu-latest
    steps:
      - env:
          COMMIT: ${{{{ needs.pytorch.outputs.commit }}}}
          BUILT: ${{{{ needs.pytorch.outputs.built }}}}
        run: printf 'commit=%s\\nbuilt=%s\\n' "$COMMIT" "$BUILT" >> "$GITHUB_OUTPUT"
"""


@needs_blas
@pytest.mark.slow
def test_fresh_runners_share_the_wheel_and_the_compiler_cache(ci, source):
    library = ci.repository(files={".github/workflows/head.yml": CALLER.format(url=source.url)})

    def run():
        shutil.rmtree(ci.cache / "torch", ignore_errors=True)
        done = ci.run(library)
        assert done.jobs == {"torch": ["success"], "report": ["success"]}
        (wheel,) = done.artifacts["torch-wheel"].iterdir()
        return {**done.outputs("torch"), **done.outputs("report"), "file": wheel.name}

    first = run()
    assert (first["commit"], first["built"]) == (source.head, "true")
    assert first["compiled-files"] == str(source.COMPILED_FILES)

    second = run()
    assert (second["built"], second["file"]) == ("false", first["file"])

    source.change()
    third = run()
    assert (third["commit"], third["compiled-files"]) == (source.head, "1")

    library.commit({".torch_pin": "nightly\n"})
    fourth = run()
    assert (fourth["built"], len(fourth["commit"])) == ("false", 40)
    assert ci.index.nightly_version in fourth["file"]
