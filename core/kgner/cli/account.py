"""`kgner account`"""

import sys
from argparse import ArgumentParser, Namespace
from getpass import getpass

from kgner.annotation.accounts import ROLES, AccountStore
from kgner.base.errors import InputError
from kgner.cli.shared import print_table


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("list", help="list the accounts and their roles")
    add_parser = actions.add_parser(
        "add", help="create an account; the password is prompted for, or read from standard input"
    )
    add_parser.add_argument("name")
    add_parser.add_argument("--role", choices=ROLES, default=ROLES[0], help="default: annotator")
    actions.add_parser("password", help="set an account's password, and end its sessions").add_argument("name")
    role_parser = actions.add_parser("role", help="set an account's role")
    role_parser.add_argument("name")
    role_parser.add_argument("role", choices=ROLES)
    actions.add_parser("remove", help="delete an account, and end its sessions; its annotations stay").add_argument(
        "name"
    )


def run(arguments: Namespace) -> None:
    accounts = AccountStore()
    if arguments.action == "add":
        is_first_account = not accounts.list_accounts()
        accounts.add_account(arguments.name, arguments.role, _read_password())
        if is_first_account:
            print("From its next start, the app asks everyone to log in.", file=sys.stderr)
    elif arguments.action == "password":
        accounts.set_password(arguments.name, _read_password())
    elif arguments.action == "role":
        accounts.set_role(arguments.name, arguments.role)
    elif arguments.action == "remove":
        accounts.remove_account(arguments.name)
    print_table(("name", "role"), accounts.list_accounts())
    if accounts.list_accounts() and not any(account.is_reviewer for account in accounts.list_accounts()):
        print("Only a reviewer can create a project: kgner account add NAME --role reviewer", file=sys.stderr)


def _read_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass("Password: ")
    if getpass("Again: ") != password:
        raise InputError("the two passwords differ. Run the command again.")
    return password
