import pytest
from openpyxl import Workbook


@pytest.fixture
def workbook(tmp_path):
    """Return a function that saves `{title: rows}` as a workbook."""

    def save_workbook(sheets):
        book = Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save_workbook
