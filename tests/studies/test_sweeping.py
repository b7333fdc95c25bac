import csv

import duckdb
import pytest
from click.testing import CliRunner

import recwarden
from recwarden import RecwardenError
from recwarden.cli import main

TABLE = '[[tables]]\nname = "t"\nrows = ["a"]\ncolumns = ["b"]\nvalues = ["product"]\n'


def lines(path):
    return path.read_text().splitlines()


def test_rows_tables_and_plots_come_out_and_shared_work_is_done_once(study, tmp_path):
    (tmp_path / "theirs.csv").write_text("a,b,product\n2,5.0,9.5\n7,5,1\n")
    path = study(f'[grid]\na = [2, 3]\nb = [5]\nseed = [0, 2]\n{TABLE}published = "theirs.csv"\nplot = "lines"')
    out = tmp_path / "out"
    result = CliRunner().invoke(main, ["sweep", str(path), "--out", str(out), "--workers", "2"])
    assert result.exit_code == 0, result.output
    expected = [(2, 5, 0, 10), (2, 5, 2, 12), (3, 5, 0, 15), (3, 5, 2, 17)]
    for name in ("rows.csv", "rows.parquet"):
        assert duckdb.sql(f"SELECT a, b, seed, product FROM '{out / name}'").fetchall() == expected
    assert lines(out / "t.md")[-2:] == ["| 2 | 11.000 ± 1.414 (9.500) |", "| 3 | 16.000 ± 1.414 |"]
    assert r"2 & 11.000 $\pm$ 1.414 (9.500) \\" in lines(out / "t.tex")
    assert (out / "t.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(lines(tmp_path / "made")) == ["2", "3"]


def test_a_failed_cell_stops_no_other_and_alone_is_tried_again(study, tmp_path):
    arguments = ["sweep", str(study(f"[grid]\na = [2]\nb = [-2, -1, 4]\n{TABLE}")), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "b -1: ValueError: b is negative" in result.stderr
    assert "b -2: the process ended with status -9" in result.stderr
    assert lines(tmp_path / "out/rows.csv")[1:] == ["2,4,8.0,"]
    (tmp_path / "mended").touch()
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert (len(lines(tmp_path / "out/rows.csv")), len(lines(tmp_path / "started"))) == (4, 5)


def test_cells_are_known_by_their_settings_across_studies_until_their_code_changes(study, tmp_path):
    def starts(text, out):
        recwarden.sweep(study(text), out=tmp_path / out, store=tmp_path / "store")
        return len(lines(tmp_path / "started"))

    assert starts("[grid]\na = [2]", "one") == 1
    assert starts('[settings]\nb = 1\n[grid]\ncase = [{name = "two", a = 2}]', "other") == 1
    (tmp_path / "cell.py").write_text((tmp_path / "cell.py").read_text() + "# changed\n")
    assert starts("[grid]\na = [2]", "one") == 2


def test_labels_stay_text_in_every_output(study, tmp_path):
    text = """[grid]\nnote = ['=SUM(A1)|$\\frac{ <b>_%']\n[[tables]]\nname = "t"\nrows = ["note"]
values = ["product"]\nplot = "heatmap"\n"""
    recwarden.sweep(study(text), out=tmp_path / "out")
    assert next(csv.DictReader(lines(tmp_path / "out/rows.csv")))["note"].startswith("'=SUM")
    assert lines(tmp_path / "out/t.md")[-1] == r"| =SUM(A1)\|$\\frac{ \<b\>\_% | 1.000 |"
    escaped = r"=SUM(A1)\textbar{}\$\textbackslash{}frac\{ \textless{}b\textgreater{}\_\% & 1.000 \\"
    assert escaped in lines(tmp_path / "out/t.tex")


def test_a_folder_of_other_files_is_left_alone(study, tmp_path):
    with pytest.raises(RecwardenError, match="holds no study"):
        recwarden.sweep(study(""), out=tmp_path)


def test_a_part_leaves_the_whole_and_a_label_hides_no_result(study, tmp_path):
    path = study('[grid]\nproduct = [{name = "six", a = 6}, {name = "two", a = 2}]')
    recwarden.sweep(path, out=tmp_path / "out")
    recwarden.sweep(path, out=tmp_path / "out", only=["product=two"])
    assert lines(tmp_path / "out/rows.csv") == ["product,result_product,note", "six,6.0,", "two,2.0,"]
    assert lines(tmp_path / "out/product=two/rows.csv")[1:] == ["two,2.0,"]
