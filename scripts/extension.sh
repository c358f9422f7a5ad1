#!/usr/bin/env bash
# extension.sh lint|compile|prepare|package [FILE]|node ARGUMENT...|code-server: works on editors/vscode, with Node.js and
# code-server in environments of their own.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

die() {
  echo "extension.sh: $*" >&2
  exit 1
}

# shellcheck source=scripts/environment.sh
source scripts/environment.sh

[[ $# -gt 0 ]] || die "give one of lint, compile, prepare, package, node and code-server"
if [[ $1 == code-server ]]; then
  server=$cache/code-server-4.114.0
  make_environment "$server" code-server=4.114.0
  echo "$server"
  exit
fi

root=$PWD
make_environment "$cache/nodejs-22" nodejs=22
cd editors/vscode
PATH=$cache/nodejs-22/bin:$PWD/node_modules/.bin:$PATH
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund >&2

compile() {
  [[ -e out/.complete && -z $(find src view test ./*.json -newer out/.complete) ]] && return
  rm -rf out
  for project in . view test; do tsc --project "$project"; done
  touch out/.complete
}

case $1 in
  compile) compile ;;
  prepare) # What its tests would download, as they have no network.
    compile
    if command -v chromium >/dev/null; then "$root/scripts/extension.sh" code-server >/dev/null; fi
    ;;
  lint)
    compile
    eslint --max-warnings 0 src view test
    # ESLint reads no file outside its folder.
    for script in "$root"/src/remote/monitor/page/*.js; do
      eslint --max-warnings 0 --stdin --stdin-filename page.js <"$script"
    done
    ;;
  package)
    compile
    file=${2:-$root/build/warpsight-$(node --print 'require("./package.json").version').vsix}
    mkdir -p "$(dirname "$file")"
    vsce package --no-dependencies --allow-missing-repository --skip-license --out "$file" >&2
    echo "$file"
    ;;
  node)
    compile
    exec node "${@:2}"
    ;;
  *) die "there is no command $1" ;;
esac
