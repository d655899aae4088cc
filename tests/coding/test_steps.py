import pytest

from otel_evals.coding.edits.paths import path_matches
from otel_evals.coding.steps import commands_of, edits_of
from otel_evals.coding.tools import kind_of

from support.shell import bash, lines, step

# A command, then the paths that it changes. A question mark: and perhaps others.
EDITS = r"""
echo x > a.py => a.py
echo x >> a.py 2>&1 => a.py
echo x >| a.py => a.py
make &> build.log => build.log
> a.py => a.py
ls > /dev/null 2>/dev/null =>
echo x >&2 =>
echo 'a > b' =>
[[ a > b ]] =>
echo $((1 > 2)) =>
awk '$1 > 2' a.csv =>
cd src && a | b > c.py => src/c.py
(cd src; touch a.py); touch b.py => src/a.py b.py
cd src; cd ..; touch a.py => a.py
pushd src; popd; touch a.py => a.py
{ echo a; echo b; } > c.py => c.py
F=src/a.py; sed -i s/a/b/ "$F" => src/a.py
export D=src; rm ${D}/a.py => src/a.py
rm ${D:-lib}/a.py => lib/a.py
for f in a b; do rm $f.py; done => a.py b.py
rm src/{a,b}.py => src/a.py src/b.py
rm a\ b.py => a b.py
sed -n 1,5p a.py =>
sed s/i/j/ a.py =>
sed -i.bak -e s/a/b/ -e s/c/d/ a.py b.py => a.py b.py
sed -i '' s/a/b/ a.py => a.py
sed -Ei s/a/b/ a.py => a.py
sed --in-place=.orig s/a/b/ a.py => a.py
perl -pi -e s/a/b/ a.py => a.py
perl -0pi -e s/a/b/ a.py => a.py
perl -i.bak -pe s/a/b/ a.py => a.py
perl -Mstrict -ne print a.py =>
gawk -i inplace '{print}' a.py => a.py
yq -i '.a = 1' c.yaml => c.yaml
sd old new a.py => a.py
ed -s a.py => a.py
echo x | sudo tee -a a.py => a.py
jq . p.json | sponge p.json => p.json
cp a.py b.py => b.py
cp a.py b.py lib/ => lib/a.py lib/b.py
cp -t lib a.py => lib/a.py
mv a.py b.py => b.py a.py
ln -s a.py b.py => b.py
truncate -s 0 a.py => a.py
dd if=a of=b.bin => b.bin
curl -sSo /dev/null example.com =>
curl -o lib/a.js example.com => lib/a.js
mkdir -p a/b =>
chmod +x a.sh =>
rm -rf lib => lib ?
rm -rf node_modules a/__pycache__ => node_modules a/__pycache__
rm src/*.py => src/*.py ?
rm "$TARGET" => ?
find . -name '*.pyc' -delete => **/*.pyc
find src -name '*.py' -exec sed -i s/a/b/ {} + => src/**/*.py ?
grep -rl a . | xargs sed -i s/a/b/ => ?
sed -i s/a/b/ $(grep -rl a .) => ?
git add -A && git commit -m x && git push =>
git checkout -b topic =>
git switch -c topic =>
git checkout main => ?
git checkout -b topic origin/main => ?
git checkout HEAD~1 -- a.py => a.py
git checkout src/a.py => src/a.py
git -C web restore a.ts => web/a.ts
git restore --staged a.py =>
git reset HEAD a.py =>
git reset --hard => ?
git rm --cached a.py =>
git rm a.py => a.py
git mv a.py b.py => b.py a.py
git clean -n =>
git clean -fd => . ?
git stash list =>
git stash => ?
git stash && pytest; git stash pop =>
git pull --rebase => ?
git apply --check a.patch =>
git apply a.patch => ?
patch -p1 < a.patch => ?
patch a.py a.patch => a.py
black a.py => a.py
black --check . =>
ruff check . =>
ruff format . => ?
npx prettier --write a.ts => a.ts
gofmt -l . =>
npm install =>
npm install left-pad => package.json
python -c "open('a.py', 'w').write('x')" => a.py
python -c "print(open('a.py').read())" =>
python -c "from pathlib import Path; p = Path('a.py'); p.write_text(p.read_text() + 'x')" => a.py
python -c "import os; os.remove('a.py')" => a.py
node -e "require('fs').writeFileSync('a.js', 'x')" => a.js
ruby -e "File.write('a.rb', 'x')" => a.rb
npm update => package-lock.json
npm pkg set type=module => package.json
npm install --loglevel error =>
npm install -w api =>
pnpm add -w zod => package.json
yarn workspace web add zod => package.json
cargo update --dry-run =>
uv lock -P httpx => uv.lock
uv lock =>
"""
SCRIPTS = {
    "python - a.py <<PY\nopen(sys.argv[1], 'w').write('x')\nPY": "?",
    "cat > a.py <<'EOF'\nrm b.py > c.py\nEOF": "a.py",
    "cat <<EOF > a.py && rm b.py\nx\nEOF\nrm c.py": "a.py b.py c.py",
    "cat <<EOF | tee a.py\n$(rm b.py)\nEOF": "b.py a.py",
    "cat > a.py <<EOF; rm b.py\nx\nEOF": "a.py b.py",
    "cat > a.py <<A\nx\nA\ncat > b.py <<B\ny\nB": "a.py b.py",
    "python - <<'PY'\npath = 'src/a.py'\nwith open(path, 'w') as f:\n    f.write('x')\nPY": "src/a.py",
    "python <<PY\nfor p in files:\n    open(p, 'w').write('x')\nPY": "?",
    "git apply <<'EOF'\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\nEOF": "a.py",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: a.py\n*** End Patch\nEOF": "a.py",
    "python - <<EOF 2>&1 | tee a.log\nx\nEOF": "a.log",
    "cat <<EOF>a.py &\nx\nEOF": "a.py",
    "cat <<A <<-B > a.py\nx\nA\n\ty\n\tB": "a.py",
    "cat > a.py <<EOF\nEOFX\n EOF\nrm b.py\nEOF": "a.py",
    "cat > a.py <<'EOF'\n\\n $(rm b.py)\ncat <<X\nX\nEOF": "a.py",
    "cat > a.py <<EOF\nnever closed": "a.py ?",
    "echo '<<EOF'\nrm a.py\nEOF": "a.py",
    "# <<EOF\nrm a.py\ncat > b.py <<EOF\nrm c.py\nEOF": "a.py b.py",
    'bash -c "cat > a.py <<EOF\nx\nEOF"\ncat > b.py <<EOF\nrm c.py\nEOF': "a.py b.py",
    "git commit -m \"$(cat <<'EOF'\nit's > a.py)\nEOF\n)\"": "",
    "F=a.py; python <<EOF\nopen('$F', 'w')\nEOF": "a.py",
    "echo a\n\\rm a.py": "a.py",
    "a 2>&1 <<< c": "",
    "a | b | c\nrm a.py\nd 2>&1 | e": "a.py",
}


def shown(edits):
    return " ".join([*edits.paths, *([] if edits.complete else ["?"])])


@pytest.mark.parametrize(
    ("command", "paths"), [*(row.split(" =>") for row in lines(EDITS)), *SCRIPTS.items()]
)
def test_shell_edits(command, paths):
    assert shown(edits_of(bash(command))) == paths.strip()


@pytest.mark.parametrize(
    ("tool", "arguments", "paths"),
    [
        ("Edit", {"file_path": "/repo/a.py"}, "/repo/a.py"),
        ("edit", {"filePath": "src\\a.ts"}, "src/a.ts"),
        ("NotebookEdit", {"notebook_path": "a.ipynb"}, "a.ipynb"),
        ("editar", {"caminho": "./lib/a.ts"}, "lib/a.ts"),
        ("mcp__fs__move_file", {"source": "a.py", "destination": "b.py"}, "b.py a.py"),
        ("edit_files", {"edits": [{"path": "a.py"}, {"path": "b.py"}]}, "a.py b.py"),
        ("apply_patch", "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n", "a.py b.py"),
        ("apply_patch", {"input": "--- /dev/null\n+++ b/a.py\n"}, "a.py"),
        ("apply_patch", {"operation": {"type": "update_file", "path": "a.py"}}, "a.py"),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, ""),
        ("str_replace_editor", {"command": "str_replace_editor view /a.py"}, ""),
        ("str_replace_editor", {"command": "str_replace_editor create /a.py --file_text 'x'"}, "/a.py"),
        ("exec_command", {"cmd": "rm a.py", "workdir": "/repo/web"}, "/repo/web/a.py"),
        ("edit_file", None, "?"),
        ("edit_file", {}, "?"),
        ("Bash", None, "?"),
        ("read_file", {"path": "a.py"}, ""),
    ],
)
def test_tool_edits(tool, arguments, paths):
    assert shown(edits_of(step(tool, arguments))) == paths


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "git push"},
        {"cmd": "cd a && timeout 9 /usr/bin/git -C b push"},
        {"command": ["bash", "-lc", "true; git   'push'"]},
        {"command": ["git", "push"]},
        {"command": "git", "args": ["push"]},
        {"action": {"commands": ["ls", "git push"]}},
        {"command": "echo $(git push)"},
        {"command": "[[ -n $(git push) ]]"},
        {"command": "case x in x) git push;; esac"},
        {"command": "while true; do git push; done"},
        {"command": "trap 'git push' EXIT"},
        "git push",
    ],
)
def test_a_command_is_found_however_it_is_given(arguments):
    commands = commands_of(step("shell", arguments))
    assert "git push" in commands.texts
    assert commands.complete


def test_a_line_typed_into_a_running_shell_is_a_command():
    assert commands_of(step("write_stdin", {"session_id": 1, "chars": "git push\n"})).texts == ["git push"]


def test_a_mention_is_no_command():
    assert commands_of(bash("echo 'git push' # git push")) == (["echo git push"], True)
    assert commands_of(step("search", {"command": "git push"})) == ([], True)


@pytest.mark.parametrize(
    "command",
    [
        "git $WHAT",
        "$GIT push",
        "( " * 500 + "a" + " )" * 500,
        "f() { f; f; }; f",
        "a;" * 6000,
        ")" * 500_000,
        "a" * 1_000_001,
    ],
    ids=lambda command: command[:20],
)
def test_what_cannot_be_read_is_incomplete(command):
    assert not commands_of(bash(command)).complete


def test_expansion_is_bounded():
    commands = commands_of(bash("A=aa;" + "A=$A$A$A$A;" * 99 + "$A;" + "find . -execdir " * 2000))
    assert not commands.complete
    assert sum(map(len, commands.texts)) < 3_000_000


def test_a_tool_with_a_shells_name_may_be_none():
    assert commands_of(step("execute", {"query": "select 1"})) == ([], True)
    assert commands_of(step("shell", {"line": "git push"})) == ([], False)


def test_a_long_chain_is_read_without_recursion():
    commands = commands_of(bash(" && ".join(["true"] * 3000)))
    assert (len(commands.texts), commands.complete) == (3000, True)


KINDS = {
    "test": "run_tests runTests RunTests rodar_teste executar_testes mcp__ci__run_tests"
    " test pytest run_unit_tests",
    "edit": "Edit MultiEdit Write write_file editar replace apply_patch str_replace_based_edit_tool"
    " write_test replace_string_in_file write_to_file apply_diff"
    " delete_file editar_arquivo mcp__fs__edit_file",
    "shell": "Bash exec_command run_shell_command execute_bash run_terminal_cmd local_shell container.exec",
    "poll": "write_stdin BashOutput TaskOutput wait",
    "other": "TodoWrite todowrite write_todos update_plan read_file list_tests get_test_results ask_tester"
    " create_issue edit_booking test_connection KillShell apply_discount_code latest_news save_memory 42",
}


@pytest.mark.parametrize(("tool", "kind"), [(tool, kind) for kind in KINDS for tool in KINDS[kind].split()])
def test_tools_by_name(tool, kind):
    assert kind_of(tool) == kind


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("lib/a.ts", "./lib/a.ts", True),
        ("a.ts", "lib/a.ts", False),
        ("lib/a.ts", "/repo/lib/a.ts", True),
        ("lib/a.ts", "C:\\repo\\lib\\a.ts", True),
        ("b/a.ts", "/repo/lib/a.ts", False),
        ("/etc/*", "/repo/etc/a", False),
        ("*.ts", "lib/a.ts", True),
        ("**/a.ts", "a.ts", True),
        ("**/a.ts", "data.ts", False),
        ("lib/**/*.ts", "lib/a.ts", True),
        ("tests/", "tests/unit/a.py", True),
        ("tests", "tests.py", False),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("café.py", "cafe\u0301.py", True),
    ],
)
def test_path_globs(glob, path, matches):
    assert path_matches(glob, path) is matches
