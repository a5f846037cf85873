"""`amrstats inspect`: what each column of a laboratory's file is taken for."""

import typer

from amrstats.cli import laboratory as lab
from amrstats.cli.options import pairs


def command(
    file: lab.File,
    column: lab.Columns = None,
    code: lab.Codes = None,
    organism: lab.Organism = None,
    dayfirst: lab.DayFirst = None,
) -> None:
    """Show how each column of a laboratory's file is read, and which are not."""
    from amrstats.errors import Message, warn
    from amrstats.readers.isolates.read import inspect_file

    columns, codes = pairs("--column", column), pairs("--code", code)
    table = inspect_file(file, columns=columns, dayfirst=dayfirst, codes=codes, organism=organism)
    about, read = table.attrs, table["read_as"].notna()
    typer.echo(
        f"{about['source']} (layout: {about['layout']}): {read.sum()} of {len(table)} columns "
        "are read.\n"
    )
    # A header may hold line breaks or a terminal's control characters.
    names = [repr(name)[1:-1] if not name.isprintable() else name for name in table["column"]]
    meanings = [" ".join(text.split()) for text in table["read_as"].where(read, "(unread)")]
    rows = zip(names, meanings, table["cells"], table["understood"], strict=True)
    first, second = (max(map(len, [*texts, "read as"])) for texts in (names, meanings))
    typer.echo(f"{'column':{first}}  {'read as':{second}}  {'cells':>10}  {'understood':>10}")
    for name, meaning, cells, understood in rows:
        typer.echo(f"{name:{first}}  {meaning:{second}}  {cells:10,}  {understood:10,}")
    warn(*about["notes"])
    if problem := about["problem"]:
        cause = f"The file cannot be read as it is. {problem.cause}"
        warn(Message(cause, problem.remedy, code=problem.code, **problem.details))
