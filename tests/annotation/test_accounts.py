import io
from argparse import ArgumentParser

import pytest

from kgner import InputError
from kgner.annotation.accounts import Account, AccountStore
from kgner.cli import account


def test_account_command_manages_accounts_and_hashes_passwords(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KGNER_HOME", str(tmp_path))
    parser = ArgumentParser()
    account.add_arguments(parser)

    def run_command(command, stdin_line=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin_line + "\n"))
        account.run(parser.parse_args(command.split()))

    run_command("add 小安", "一个很长很长的口令")
    run_command("add Rae --role reviewer", "another one")
    accounts = AccountStore()
    assert accounts.list_accounts() == [Account("Rae", "reviewer"), Account("小安", "annotator")]
    assert "reviewer" in capsys.readouterr().out
    assert b"another one" not in accounts.path.read_bytes() and b"$argon2id$" in accounts.path.read_bytes()
    assert accounts.verify_password("rae", "another one")
    assert not accounts.verify_password("小安", "another one") and not accounts.verify_password("nobody", "no account")
    for command, stdin_line, expected_message in (
        ("add rae", "long enough", "exists"),
        ("add Bo", "short", "8 to"),
        ("add a/b", "", "no account name"),
        ("remove Bo", "", "no account"),
    ):
        with pytest.raises(InputError, match=expected_message):
            run_command(command, stdin_line)
    run_command("password Rae", "a third one")
    run_command("role Rae annotator")
    run_command("remove 小安")
    assert accounts.list_accounts() == [Account("Rae", "annotator")] and accounts.verify_password("Rae", "a third one")
