# For rattler-build, through scripts/conda_package.sh. It repackages the wheel, whose binaries need only glibc.
package:
  name: warpsight
  version: ${{ env.get("WARPSIGHT_VERSION") }}

build:
  python:
    version_independent: true
  dynamic_linking:
    binary_relocation: false
    overlinking_behavior: ignore
  script:
    env:
      WHEEL: ${{ env.get("WARPSIGHT_UNPACKED_WHEEL") }}
    content: |
      mkdir -p "$PREFIX/bin" "$PREFIX/site-packages"
      cp -r "$WHEEL"/warpsight "$WHEEL"/*.dist-info "$PREFIX/site-packages"
      cp -r "$WHEEL"/*.data/data/* "$PREFIX"
      install "$WHEEL"/*.data/scripts/warpsight "$PREFIX/bin"

requirements:
  run:
    - python >=3.10
    - __glibc >=2.28

about:
  summary: A debugger for CUDA programs that are already running
