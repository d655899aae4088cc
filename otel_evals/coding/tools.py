"""Tells from a tool's name what the tool is for."""

import re
from functools import lru_cache
from typing import Literal

ToolKind = Literal["test", "edit", "shell", "poll", "other"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_POLLS = _set(
    """write_stdin bash_output task_output agent_output read_bash write_bash get_terminal_output
    command_status read_process_output read_background_output read_shell_output shell_output shell_view
    shell_wait await_shell send_command_input interact_with_process"""
)
_WAITING = _set("wait sleep poll await aguardar esperar")
_SHELLS = _set("bash shell sh zsh terminal powershell pwsh cmd")
_WHOLE_SHELL_NAMES = _set(
    """exec execute run command unified_exec container_exec sandbox_exec docker_exec start_process
    launch_process run_script runinterminal"""
)
_CELLS = _set(
    """python ipython python_repl python_interpreter python_execute execute_python run_python run_python_code
    execute_python_code execute_ipython_cell run_ipython run_cell execute_cell code_interpreter"""
)
_RUNNING = _set("run runner exec execute rerun launch invoke rodar roda executar executa correr ejecutar")
_TESTS = _set("test tests teste testes testar specs unittest unittests pruebas")
_RUNNERS = _set("pytest jest vitest rspec phpunit mocha ctest tox junit")
_TEST_QUALIFIERS = _set(
    "all unit integration e suite tool project code npm yarn go cargo mvn maven gradle dotnet swift mix"
)
# A name that starts with one of these only looks at the thing that it names, or stops it.
_LOOKING = _set(
    """get list read view show find search grep describe check preview extract explain plan suggest propose
    kill stop close cancel ler listar buscar"""
)
_EDITING = _set(
    """edit editor write create replace patch insert append delete remove move rename modify update save
    overwrite rewrite apply copy editar escrever criar salvar gravar alterar apagar remover mover renomear
    modificar aplicar substituir atualizar excluir"""
)
_EDITED = _set(
    """file files code source patch diff edit edits fix notebook symbol lines test tests arquivo arquivos
    ficheiro codigo código teste testes"""
)
_WHOLE_EDITOR_NAMES = _set(
    """edit editor write create replace patch insert append editar escrever multi_edit multiedit str_replace
    search_replace search_and_replace find_and_replace str_replace_editor text_editor edit_block
    fs_write fs_append fs_replace replace_symbol_body insert_content replace_content replace_regex
    apply_changes applypatch writefile editfile notebookedit"""
)
# Beside a verb of editing, these words can only be about a file's text.
_OF_TEXT = _set("str string line lines multi undo hashline morph fuzzy lsp")
_OF_CODE = _set("ast lsp codemod refactor")


def words_of(tool: str) -> list[str]:
    """Returns the words of a tool's own name: "run" and "tests" for `mcp__ci__runTests`."""
    return [word.lower() for word in _WORD.findall(re.split(r"__|[./:]", tool)[-1])]


@lru_cache(maxsize=4096)
def kind_of(tool: str) -> ToolKind:
    """Returns whether the tool runs tests, edits files, runs commands or waits for a process."""
    words = words_of(tool)
    if not words:
        return "other"
    name, present = "_".join(words), frozenset(words)
    if name in _POLLS or words[0] in _WAITING:
        return "poll"
    if name in _CELLS:
        return "shell"
    if name in _WHOLE_EDITOR_NAMES:
        return "edit"
    if words[0] in _LOOKING:
        return "other"
    if (
        present <= _EDITING | _OF_TEXT
        and present & {"edit", "replace", "patch", "rename"}
        and present & _OF_TEXT
    ):
        return "edit"
    if present & _EDITING and present & _EDITED - _verb(words) and not present & _RUNNING:
        # A test case in a tracker, or a discount code, is no file.
        return "edit" if _names_a_file(words) else "other"
    if _runs_tests(present):
        return "test"
    if present & _SHELLS or name in _WHOLE_SHELL_NAMES:
        return "shell"
    return "shell" if present & _RUNNING and present & {"command", "commands", "comando"} else "other"


@lru_cache(maxsize=4096)
def may_edit(tool: str) -> bool:
    """Returns whether a tool that is no known editor has a verb of editing in its name."""
    words = words_of(tool)
    if kind_of(tool) != "other" or not _LOOKING.isdisjoint(words[:1]) or "prepare" in words:
        return False
    return not (_EDITING | {"reapply", "refactor", "codemod"}).isdisjoint(words)


def is_about_code(tool: str) -> bool:
    """Returns whether a tool's name says that it works on the structure of code."""
    return not _OF_CODE.isdisjoint(words_of(tool))


@lru_cache(maxsize=256)
def language_of(tool: str) -> Literal["shell", "powershell", "python"]:
    """Returns the language that a tool of the kind "shell" takes, as far as its name tells."""
    words = words_of(tool)
    if "_".join(words) in _CELLS:
        return "python"
    return "powershell" if "powershell" in "".join(words) or "pwsh" in words else "shell"


def _verb(words: list[str]) -> set[str]:
    """Returns the name's verb. `edit` is also a thing to edit, but in `edit_booking` it cannot be both."""
    return {next(word for word in words if word in _EDITING)}


def _names_a_file(words: list[str]) -> bool:
    if {"file", "files", "arquivo", "notebook"} & set(words) or words[-2:] == ["edit", "tool"]:
        return True
    return words[-1] in _EDITED and (len(words) == 2 or words[-1] not in ("code", "codigo", "código"))


def _runs_tests(words: frozenset[str]) -> bool:
    if words & _RUNNERS:
        return True
    return bool(words & _TESTS) and bool(words & _RUNNING or words <= _TESTS | _TEST_QUALIFIERS)
