"""The `segment` command."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from linkscent.cli.documents import STDIN, Documents, Files, KindOption, heading
from linkscent.cli.options import Format, KeyphrasesDb, ModelLocation, check_output_file, db_if_any, format_option
from linkscent.cli.progress import progress_bar
from linkscent.cli.terminal import echo, print_row, printable, run, topic_label
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.linker.segmentation import Segment


def segment(
    files: Files = None,
    db: KeyphrasesDb = None,
    model: ModelLocation = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Draw one document's path and cuts.")] = None,
    format: Annotated[Format, format_option("each segment")] = Format.TEXT,
    kind: KindOption = None,
) -> None:
    """Cut documents or .vtt and .srt transcripts where their topic changes.

    \b
    Example: linkscent segment essay.txt --plot essay.svg
    """
    from linkscent.core.outputs import whole_file
    from linkscent.corpus.models import load_model
    from linkscent.keyphrases.network import load_keyphrases
    from linkscent.linker.segmentation import PLOT_SIGNATURE, plot_path, segment

    documents = Documents(files or [STDIN], kind, transcripts=True)
    if plot:
        check_output_file(plot, "--plot", [".svg"], PLOT_SIGNATURE)
        if len(documents.paths) > 1:
            raise SettingsError("--plot draws one document, and there are several.")
    with progress_bar("Loading the model") as progress:
        loaded, keyphrases = run(load_model(model)), run(load_keyphrases(db_if_any(db), progress))
    for path in documents.paths:
        with documents.trying(path):
            draft = documents.read(path)
            with progress_bar("Segmenting"):
                parts = segment(draft, loaded, keyphrases)
            if format is Format.TEXT and len(documents.paths) > 1:
                print(heading(draft.name))
            for number, part in enumerate(parts, 1):
                if format is Format.JSONL:
                    print_row({"file": draft.name} | {key: it for key, it in vars(part).items() if it is not None})
                else:
                    _show_segment(number, part)
            if plot:
                with progress_bar("Drawing the path"), whole_file(plot) as file:
                    file.write_text(plot_path(draft, loaded), "utf-8", "replace")
                echo(f"Drew the path in {plot}.")
    raise Exit(documents.exit_code)


def _show_segment(number: int, part: "Segment") -> None:
    blocks = [textwrap.indent(textwrap.fill(block, 92), "    ") for block in part.text.split("\n\n")]
    times = "-".join(_clock(time) for time in (part.start_time, part.end_time) if time is not None)
    title = " ".join(filter(None, [f"[{number}]", times, topic_label(part.keyphrases, part.words)]))
    print(printable("\n\n".join([title, *blocks])), end="\n\n")


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
