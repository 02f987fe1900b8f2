name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: scripts/build-wheel.sh
      - name: Test the wheel, which must have the tag's version
        run: |
          python3 -m venv target/test-tools
          . target/test-tools/bin/activate
          pip install maturin pre-commit
          WHEEL=$(ls target/wheels/warpmend-"${GITHUB_REF_NAME#v}"-*.whl)
          WHEEL=$WHEEL python3 tests/install/test_install.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/wheels/*.whl

  # packaging/backend.py looks for the wheels here.
  github:
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md." dist/*.whl
        env:
          GH_TOKEN: ${{ github.token }}

  # For a repository that PyPI knows as a trusted publisher.
  pypi:
    if: vars.PUBLISH_TO_PYPI == 'true'
    needs: wheel
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
