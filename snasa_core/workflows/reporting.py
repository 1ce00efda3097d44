"""What `snasa report` adds to the stored results: whether they are current, and their pages."""

from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import export_files, sha256
from snasa_core.engine.build import inputs_of, out_of_date
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.stages import graph
from snasa_core.stages.corpus import inbox
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.publish import papers, report
from snasa_core.stages.publish.checks import warnings_of


def out_of_date_notices(project: Project) -> list[str]:
    """A notice for each model whose stored scores `snasa run` would work out again."""
    all_steps = graph.steps(project.config)
    notices = []
    for name in project.config.models:
        evaluation = EVALUATION.path(name)
        if not project.lake.manifest(evaluation):
            continue
        try:
            needed = [
                step
                for step in graph.needed_for(all_steps, {evaluation})
                if not (step.stage is inbox.INBOX and _only_touched(project, step))
            ]
            stale = evaluation in out_of_date(project, needed)
        except (SnasaError, OSError):  # A setting or a file has changed, and cannot be used.
            stale = True
        if stale:
            notices.append(
                f"The scores of {name} are out of date: its data, its settings or snasa itself "
                f"changed after they were measured. Update them with `snasa run {name}`."
            )
    return notices


def _only_touched(project: Project, step: Step) -> bool:
    """Whether an inbox's files have new times but the same content, as in a copied project."""
    manifest = project.lake.manifest(step.path)
    if not manifest or not inbox.changes(project, step.name):
        return False
    stored = project.lake.read(manifest, "files").to_pylist()
    sizes = {file: size for file, (size, *_) in inbox.listing(project, step.name).items()}
    if sizes != {row["file"]: row["bytes"] for row in stored}:
        return False
    for row in stored:
        with project.lake.local(inbox.inbox_path(step.name, row["file"])) as path:
            if sha256(path) != row["sha256"]:
                return False
    return True


def export_pages(project: Project, target: Path) -> None:
    """Write the pages afresh. The lake's own may still show what is no longer declared."""
    notices = out_of_date_notices(project)
    pages: dict[str, str] = {}
    scores = []
    warnings = []
    tables = []
    for step in graph.steps(project.config):
        if step.stage is report.REPORT:
            inputs = inputs_of(project, step)
            own = report.language_scores(project, step.name, inputs)
            found = warnings_of(project, report.models_of(project.config, step.name))
            page = report.language_page(project, step.name, inputs, own, found + notices)
            warnings += found
            pages[report.page_path(step.name)] = page
            scores += own
        elif step.stage is papers.TABLE:
            table = project.lake.manifest(step.path)
            if table:
                tables.append(table)
    if pages:
        pages[report.OVERVIEW_PAGE] = report.overview_page(project, scores, warnings + notices)
    if tables:
        pages |= papers.page_files(project.lake, tables)
    export_files(target, ((Path(path).name, page.encode()) for path, page in pages.items()))
