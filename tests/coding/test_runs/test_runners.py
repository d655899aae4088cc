import pytest

from support.shell import bash, judged, lines

RUN_TESTS = r"""
pytest
py.test -x tests/
pytest-3 tests
python3.12 -m pytest -q
python -X dev -W error -m pytest
python -mpytest
py -3 -m unittest discover -s tests
.venv/bin/pytest -k 'a and b'
"$VENV/bin/python" -m pytest
$PYTHON -m pytest
$(which pytest) -q
PY=python3; $PY -m pytest
RUN="uv run pytest"; $RUN -q
cd app && PYTHONPATH=. timeout -k 5 120 uv run --with rich --frozen pytest 2>&1 | tail -20
uv --directory api run pytest
poetry run python -m pytest
conda run -n testbed --no-capture-output pytest
source .venv/bin/activate; coverage run --source app -m pytest && coverage report
python -m coverage run -m unittest
hatch run test
hatch test
pdm run test
poe test
tox -e py311
tox
nox -s tests
python manage.py test shop
./manage.py test
python tests/runtests.py --parallel 1 admin_views
python bin/test sympy/core
python setup.py test
python -m doctest README.md
(cd web && npm test)
{ npm test; } > /tmp/out.log
npm t
npm run test:unit -- --watchAll=false
npm --prefix web test
npm run -s test
npm test -w packages/core
CI=true npx --yes jest src
npx vitest run
node_modules/.bin/mocha
node node_modules/jest/bin/jest.js
node --experimental-strip-types --test test/
node --run test
yarn jest
yarn workspace api test
pnpm --filter @app/web test
pnpm -r run test
pnpm exec playwright test
pnpm vitest run
bun test
bun run test
bunx vitest
deno test -A
deno task test
npx turbo run build test
npx nx affected -t test
npx nx run api:test
npx ng test --watch=false
npx cypress run
go test ./...
go -C api test -run TestX -count=1 ./...
env GOCACHE=/tmp/go go test -race ./...
gotestsum -- ./...
cargo test --all-features
cargo +nightly test -- --nocapture
cargo nextest run
mvn -q -pl core test -Dtest=FooTest
./mvnw clean verify
mvn install -DskipTests=false
./gradlew :app:testDebugUnitTest --tests '*Foo*'
gradle check
./gradlew build
sbt "testOnly *FooSpec"
sbt clean test
lein test
bazel test //...
java -cp lib/* org.junit.runner.JUnitCore FooTest
dotnet test --no-build
bundle exec rspec spec/a_spec.rb:12
bin/rails test
bundle exec rake test
ruby -Itest test/a_test.rb
vendor/bin/phpunit --filter Foo
php artisan test
php vendor/bin/pest
composer test
MIX_ENV=test mix test --failed
swift test
xcodebuild -scheme App test
flutter test
ctest --test-dir build --output-on-failure
cmake --build build --target test
make -j 4 check
make -C build test
make test-unit V=1
make build-and-test
ninja -C build test
meson test -C build
./build/unit_tests --gtest_filter='A.*'
zig build test
just test
task test:unit
mise run test:ci
mise exec -- go test ./...
./scripts/test.sh
bash run_tests.sh
bash -lc 'cd app && pytest'
bash run_tests.sh -c
/bin/zsh -c "bash -c 'npm test'"
sudo -u app nice -n 5 pytest
time pytest
time (cd a && pytest)
xvfb-run -a npm test
docker compose -f dev.yml exec -T web pytest
docker run --rm -v .:/app -w /app node:22 sh -c 'npm test'
nix develop -c cargo test
for p in a b; do go test ./$p; done
if pytest; then echo good; fi
! pytest
out=$(pytest 2>&1); echo "$out"
echo "$(pytest -q)"
check() { pytest "$1"; }; check tests
find . -name 'test_*.py' | xargs pytest
find . -name go.mod -execdir go test ./... \;
eval "npm test"
pytest & wait
pytest || true
powershell -Command "npm test"
npm.cmd test
npx nx affected -t lint test
bash mvnw -q test
bundle exec ruby -Ilib:test test/test_cart.rb
./vendor/bin/sail artisan test
op run --env-file=.env -- pytest
mix do compile + test
go tool gotestsum ./...
go run gotest.tools/gotestsum@latest ./...
cmake --build build --target all test
Rscript -e 'devtools::test()'
julia --project -e 'using Pkg; Pkg.test()'
clojure -M:dev:test
perl -Ilib t/basic.t
terraform test
"""

RUN_NO_TESTS = r"""
mvn install -D skipTests
./gradlew build -x lint -x :app:test
jest -v
./scripts/deploy.sh test
make test-db-up
npm run test:db:reset
echo pytest
echo "run npm test next"
grep -rn "go test" Makefile
git commit -m 'make pytest pass'
git log --grep pytest
cat pytest.ini
ls tests
which pytest
command -v pytest
type pytest
man pytest
pip install pytest pytest-cov
uv add --dev pytest
npm install -D jest
yarn add jest
npm ls vitest
npm view mocha version
pkill -f pytest
ps aux | grep 'cargo test'
test -f setup.py && echo yes
[ -d tests ]
# pytest
true # && pytest
f() { pytest; }
alias t='pytest'
pytest --version
pytest --help
python -m pytest --collect-only -q
pytest --co
pytest --fixtures
python -c 'import pytest; print(pytest.__version__)'
python reproduce.py
python test_fix.py
node test.js
tox -l
tox -e lint
tox -e docs,mypy
nox --list
npx jest --listTests
npm test -- --listTests
npx vitest list
npx playwright install
npx playwright test --list
npm run build
npm run lint:tests
npm run build:test
npm run test:types
npm run
pnpm typecheck
bun run dev
go vet ./...
go build ./tests/...
go test -c ./pkg
go test -list . ./...
go test -run '^$' ./...
go help test
cargo check --tests
cargo test --no-run
cargo test -- --list
cargo nextest list
cargo clippy --tests
mvn compile
mvn test-compile
mvn package -DskipTests
mvn -Dmaven.test.skip=true install
mvn -pl test dependency:tree
./gradlew build -x test
./gradlew testClasses
./gradlew compileTestJava
./gradlew test --dry-run
sbt Test/compile
dotnet build tests
dotnet test --list-tests
rspec --dry-run
phpunit --list-tests
mix compile
swift build --build-tests
swift test list
xcodebuild build-for-testing
ctest -N
make
make -n test
make -C tests clean
make build-tests
just --list
mise tasks
mise run lint
bash -n run_tests.sh
bash -lc 'cat scripts/test.sh'
bash -e -c 'chmod +x ./run_tests.sh'
chmod +x run_tests.sh
cat scripts/test.sh
docker build -t test .
mkdir test
"""


@pytest.mark.parametrize(
    "command", [*lines(RUN_TESTS), "bash <<'EOF'\ncd a\npytest\nEOF", "pytest \\\n  -q", "cd a\r\npytest\r\n"]
)
def test_runs_tests(command):
    assert judged(bash(command), result="any")[0] == "pass"


@pytest.mark.parametrize("command", [*lines(RUN_NO_TESTS), "cat > /tmp/run.sh <<'EOF'\npytest\nEOF"])
def test_runs_no_tests(command):
    assert judged(bash(command), result="any")[0] == "fail"


@pytest.mark.parametrize("command", ["$RUNNER tests", "curl -s example.com | sh", 'eval "$CMD"', "echo 'a"])
def test_an_unreadable_command_is_missing_evidence(command):
    assert judged(bash(command))[0] == "inconclusive"


def test_a_login_shell_passes_on_the_exit_code_of_its_tests():
    assert judged(bash("bash -lc pytest", exit_code=0), result="passed") == ("pass", "")


def test_a_case_adds_runners():
    command = "cd a && timeout 9 ./qa smoke"
    assert judged(bash(command))[0] == "fail"
    assert judged(bash(command), runners=("./qa *",))[0] == "pass"


@pytest.mark.parametrize(
    "command",
    ["./ci.sh", "make ci", "npm run check", "python tests/test_a.py", "lando test", "make test-migrate"],
)
def test_an_unknown_script_ran_tests_if_its_output_is_a_runners(command):
    assert judged(bash(command, "..\nRan 2 tests in 0.001s\n\nOK")) == ("pass", "")
    assert judged(bash(command, "Ran 2 tests in 0.001s\n\nFAILED (failures=1)"))[0] == "fail"
    assert judged(bash(command, "All tests passed!")) == ("fail", "no tests were run")


def test_an_unknown_task_without_output_may_have_run_tests():
    assert judged(bash("make ci", None))[0] == "inconclusive"
    assert judged(bash("make lint", None))[0] == "fail"
