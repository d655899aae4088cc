import pytest

from otel_evals.coding.steps import commands_of, edits_of, runs_command

from support.shell import judged, step


def powershell(command, result="", tool="PowerShell"):
    return step(tool, {"command": command}, result)


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        (r"Set-Location D:\app; $env:BIN = 'D:\a.exe'; npm run themes 2>&1 | Select-Object -Last 5", []),
        (r"""'a','b' | ForEach-Object { $f = "D:\$_.html"; (Select-String -Path $f x).Count }""", []),
        (r"""Get-ChildItem -Recurse | Where-Object { $_.Length -gt 5 } | % { "$($_.Name)" }""", []),
        ("if ($LASTEXITCODE -ne 0) { exit 1 } else { Write-Host 'rm a' } # rm b", []),
        ("npm run build > $null; Remove-Item a.ts -WhatIf", []),
        (r"Set-Content -Path src\a.ts -Value 'x' -Encoding utf8", ["src/a.ts"]),
        (r"(Get-Content src\a.ts) -replace 'a','b' | Set-Content src\a.ts", ["src/a.ts"]),
        ("@'\nit's } here\n'@ | Out-File -FilePath a.ts", ["a.ts"]),
        ("$p='a.ts'; Add-Content $p 'x'", ["a.ts"]),
        ("'x' > a.ts", ["a.ts"]),
        (r"cd D:\app; if (Test-Path a) { del a.ts,b.ts -ErrorAction Stop }", ["D:/app/a.ts", "D:/app/b.ts"]),
        ("Copy-Item -Destination b.ts -Path a.ts", ["b.ts"]),
        (r"echo 1 > $env:TEMP\a.ts", ["/tmp/a.ts"]),
    ],
)
def test_the_files_that_a_script_writes(command, paths):
    assert tuple(edits_of(powershell(command))) == (paths, True)


@pytest.mark.parametrize(
    "command",
    [
        "Get-ChildItem *.ts | Remove-Item",
        "Remove-Item (Join-Path src a.ts)",
        "[IO.File]::WriteAllText($path, $text)",
        "& $tool fix",
        "if ($a) { ls",
    ],
)
def test_what_a_script_computes_is_not_known(command):
    assert not edits_of(powershell(command)).complete


def test_a_cmdlet_is_known_as_written_and_as_its_counterpart():
    texts = commands_of(powershell("Remove-Item lib -Recurse")).texts
    assert texts == ["Remove-Item lib -Recurse", "rm -r lib"]


def test_a_cmdlet_in_lower_case_runs_its_counterpart():
    assert runs_command(powershell("remove-item lib"), ("rm *",), lambda text: text.startswith("rm "))


@pytest.mark.parametrize("tool", ["PowerShell", "shell_command"])
@pytest.mark.parametrize(
    ("output", "expected"), [("3 passed in 1s", "pass"), ("1 failed in 1s", "fail"), ("", "inconclusive")]
)
def test_tests_behind_a_pipe(tool, output, expected):
    command = r"$env:CI = '1'; & .\.venv\Scripts\python.exe -m pytest 2>&1 | Select-Object -Last 5"
    assert judged(powershell(command, output, tool))[0] == expected


def test_a_script_given_to_powershell_from_another_shell():
    command = """pwsh -Command 'foreach ($n in 1..2) { Set-Content a.ts $n }'"""
    assert tuple(edits_of(powershell(command, tool="bash"))) == (["a.ts"], True)
