"""The Files page: lists, downloads and deletes the uploads of all pages."""

import shutil
from typing import get_args

from kgner.base.errors import InputError
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.render.files import render_uploads_card
from kgner_demo.render.parts import render_slots
from kgner_demo.uploads import UploadKind


class FilesPage(Page[PageState]):
    state_type = PageState
    layout = render_slots("uploads")

    def render(self) -> None:
        self.parts["uploads"] = [
            render_uploads_card(kind, self.workspace.list_uploads(kind), self.words) for kind in get_args(UploadKind)
        ]

    def do_download(self, kind: UploadKind, name: str) -> None:
        if (path := self.workspace.list_uploads(kind).get(name)) is None:
            raise InputError("{name:.60} is no longer here. Upload it again.", name=name)
        if path.is_dir():
            shutil.make_archive(str(self.create_download(f"{name}.zip")).removesuffix(".zip"), "zip", path)
        else:
            shutil.copyfile(path, self.create_download(name))

    def do_delete(self, kind: UploadKind, name: str) -> None:
        self.workspace.delete_upload(kind, name)
