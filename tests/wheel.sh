#!/usr/bin/env bash
# Build a wheel, install it in an empty environment outside the checkout, and use it there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel -q --no-deps -w dist "$checkout"
env/bin/pip install -q "$(echo dist/*.whl)[demo]"
package=$(env/bin/python -c "import streamhmm; print(streamhmm.__path__[0])")
test -f "$package/py.typed" -a -f "$package/web/page/page.js"

# A file in place of the cache folder is read-only to root as well.
rm -rf "$package/kernels/__pycache__"
touch "$package/kernels/__pycache__"
export XDG_CACHE_HOME=$work/cache
env/bin/streamhmm demo | grep "threshold rule"

echo walk shop clean clean >days
env/bin/streamhmm decode "$checkout/config/weather.toml" days 2>first | grep "2,rainy"
env/bin/streamhmm decode "$checkout/config/weather.toml" days 2>second >/dev/null
grep Compiling first
test ! -s second
env/bin/streamhmm fit days --states 2 -o model.toml >/dev/null
env/bin/streamhmm plot model.toml days -o days.png
