"""Score a file or a stream of any length, a block at a time."""

import codecs
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.files import refuse_overwrite
from qiqc.core.progress import bar
from qiqc.data.tables.columns import Wanted
from qiqc.data.tables.read import read_blocks
from qiqc.data.tables.rows import MAX_CHARACTERS, Block
from qiqc.data.tables.write import Columns, write_delimited, write_json_lines, write_table
from qiqc.inference.folder import load
from qiqc.inference.model import BLOCK_TEXTS, Model
from qiqc.tasks.decision import probability_columns
from qiqc.tasks.metrics import softmax

BLOCK_BYTES = 1 << 23


def predict_to(stdout: TextIO, folder: Path, file: Path | None, options: dict[str, Any]) -> int:
    """Carry out `qiqc predict`, and return the number of rows."""
    out, rows, file = options["out"], 0, None if str(file) == "-" else file
    if file and options["text"]:
        raise QiqcError("Give a file or --text, not both.")
    model = load(folder)
    blocks: Iterable[Block]
    if options["text"]:
        blocks = [text_block(options["text"])]
    elif file:
        named = {"text": options["text_column"], "id": options["id_column"]}
        blocks = table_blocks(model, file, named, options["encoding"])
    else:
        blocks = stdin_blocks(options["encoding"])

    def counted() -> Iterator[Columns]:
        nonlocal rows
        for columns in predictions(model, blocks, options["with_text"], ahead=file is not None):
            rows += len(columns["prediction"])
            yield columns

    if out:
        refuse_overwrite(out, [*folder.iterdir(), *filter(None, [file])])
        write_table(out, counted())
    else:
        (write_json_lines if options["json"] else write_delimited)(stdout, counted())
    return rows


def table_blocks(model: Model, path: Path, named: dict[str, str | None], encoding: str | None) -> Iterator[Block]:
    """The file's rows, gathered into blocks large enough to score at full speed."""
    held: list[Block] = []
    for block in read_blocks(path, Wanted(("text",), ("id",), named, model.columns), encoding):
        held.append(block)
        table = pa.concat_tables(block.table for block in held)
        if len(table) >= BLOCK_TEXTS or table.nbytes >= BLOCK_BYTES:
            yield Block(block.names, table)
            held = []
    if held:
        yield Block(held[0].names, pa.concat_tables(block.table for block in held))


def text_block(texts: list[str]) -> Block:
    try:
        return Block({"text": "text"}, pa.table({"text": pa.array(texts, pa.string())}))
    except UnicodeError:
        raise QiqcError("The text is not UTF-8. Convert it, or put it in a file.") from None


def stdin_blocks(encoding: str | None) -> Iterator[Block]:
    """Each line is a text. Whatever has arrived is scored, so a slow pipe gets its answers at once."""
    try:
        decoder, rest, stream = codecs.getincrementaldecoder(encoding or "utf-8-sig")(), "", sys.stdin.buffer
        while chunk := stream.read1(BLOCK_BYTES):  # type: ignore[union-attr]
            *lines, rest = (rest + decoder.decode(chunk)).split("\n")
            if len(rest) > MAX_CHARACTERS:
                raise QiqcError(
                    f"A line of standard input is over {MAX_CHARACTERS:,} characters. Give one text to a line."
                )
            yield text_block([line.removesuffix("\r") for line in lines])
        rest += decoder.decode(b"", final=True)
    except (UnicodeError, LookupError) as error:
        raise QiqcError(
            f"Standard input cannot be read: {error}. Send UTF-8, or name its encoding with --encoding."
        ) from None
    yield text_block([rest] if rest else [])


def overlapped(work: Callable[[Block], Any], blocks: Iterable[Block]) -> Iterator[Any]:
    """Like `map`, with two blocks at work while the caller reads and writes others."""
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(2) as pool:
        for number, block in enumerate(blocks):
            pending.append(pool.submit(work, block))
            if len(pending) > 2 or number == 0:  # the first alone, since it loads and compiles the model
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def predictions(model: Model, blocks: Iterable[Block], with_text: bool, ahead: bool) -> Iterator[Columns]:
    """One row out for each row in, in order. Reading `ahead` is faster, but would hold back a slow pipe's answers."""

    def score(block: Block) -> tuple[Block, Any]:
        if not len(block.table):
            return block, model.predict_proba([])
        return block, softmax(model.logits_of(*model.tokenise(block.table["text"])))

    with bar("predict", None, " rows") as shown:
        for block, probabilities in overlapped(score, blocks) if ahead else map(score, blocks):
            echoed = [role for role in ("id", "text") if role in block.names and (role == "id" or with_text)]
            columns: dict[str, Any] = {block.names[role]: block.table[role].to_pylist() for role in echoed}
            columns["prediction"] = [model.labels[k] for k in model.rule.classes(probabilities).tolist()]
            yield columns | probability_columns(probabilities, model.labels)
            shown.update(len(probabilities))
