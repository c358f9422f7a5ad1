"""The commands that give one answer. Keyword arguments are their options."""

import os

from ._command import Error, Option, Target, flags_for, output_of, word_for
from ._records import JobReport, ProcessList, Record, Report, record_in


def report(target: Target, **options: Option) -> Report:
    """As `warpsight report`, on a pid or a file."""
    answer = output_of(["report", word_for(target), "--json", *flags_for(options)])
    view = flags_for({name: options.get(name) for name in ("full", "source_map")})

    def shown(*flags: str) -> str:
        """From the JSON, so that the program is read only once."""
        import tempfile

        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            file.write(answer)
            file.flush()
            return output_of(["report", file.name, *view, *flags])

    return Report(answer, shown, lambda: shown("--html=-"))


def last_fault() -> Report | None:
    """The report of this process's last GPU fault or finding, from the snapshot that was saved for it."""
    try:
        return report(os.getpid(), last_fault=True)
    except Error as error:
        if "has saved no snapshot" in str(error):
            return None
        raise


def snapshot(target: Target, output: str | os.PathLike[str], **options: Option) -> Record:
    """As `warpsight snapshot`."""
    return record_in(output_of(["snapshot", word_for(target), "-o", word_for(output), "--json", *flags_for(options)]))


def ps(**options: Option) -> ProcessList:
    """As `warpsight ps`."""
    words = ["ps", *flags_for(options)]
    return ProcessList(record_in(output_of([*words, "--json"])).processes, output_of(words))


def job_report(*sources: Target, **options: Option) -> JobReport:
    """As `warpsight job report`, on a launcher's pid, on files and folders, or with `slurm=ID`."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        files = {"text_file": f"{folder}/text", "html": f"{folder}/page"}
        answer = output_of(["job", "report", *map(word_for, sources), "--json", *flags_for({**options, **files})])
        with open(files["text_file"], encoding="utf-8") as one, open(files["html"], encoding="utf-8") as other:
            text, page = one.read(), other.read()
    return JobReport(answer, lambda: text, lambda: page)
