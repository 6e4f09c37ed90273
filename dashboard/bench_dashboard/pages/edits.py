"""Looking after history: the list of edits, and a form for each kind."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from bench_core.analysis.editing import Editor, describe
from bench_core.api import Id
from bench_core.edits import MAX_REASON_LENGTH, Edit
from bench_core.errors import BenchError
from bench_core.records import Label
from bench_core.store import NotFoundError
from bench_dashboard.forms import FormDep, SignedIn, signed_in
from bench_dashboard.table import Table, fields
from bench_dashboard.view import View, ViewDep
from bench_db import UnavailableError

router = APIRouter()

Kind = Literal["run", "comparison"]
IdQuery = Annotated[Id, Query(alias="id")]


def _person(request: Request, view: ViewDep) -> SignedIn | None:
    return signed_in(request, view.site, view.require_project())


PersonDep = Annotated[SignedIn | None, Depends(_person)]


@router.get("/edits")
def edit_list(view: ViewDep, person: PersonDep = None) -> Response:
    every = view.store.edits(view.require_project())
    undoings = {edit.undo: edit for edit in every if edit.undo}
    edits = [edit for edit in reversed(every) if not edit.undo]
    items = view.store.contents(view.project) if any(edit.delete for edit in edits) else []
    columns = {
        **fields("time", "who", "action", "reason"),
        "edit": describe,
        "undone": lambda edit: undoings[edit.key].time if edit.key in undoings else None,
    }
    return view.render(
        "edits.html",
        view.arranged(Table("edits", edits, columns)),
        person=person,
        undoings=undoings,
        describe=describe,
        ids={item.key: item.id for item in items},
    )


@router.get("/edits/accept")
def accept_form(view: ViewDep, person: PersonDep, commit: Label, testbed: Label) -> Response:
    return _accept_page(view, person, commit, testbed)


@router.post("/edits/accept")
def accept(view: ViewDep, person: PersonDep, form: FormDep, commit: Label, testbed: Label) -> Response:
    def act(editor: Editor) -> None:
        if not form.getlist("benchmark"):
            raise BenchError("tick the benchmarks whose shifts are intended")
        editor.accept(commit, form.getlist("benchmark"), testbed)

    problem = _attempt(view, person, form, act)
    return _accept_page(view, person, commit, testbed, form, problem) if problem else _to_list(view)


@router.get("/edits/rename")
def rename_form(view: ViewDep, person: PersonDep) -> Response:
    return _page(view, "edit_rename.html", person)


@router.post("/edits/rename")
def rename(view: ViewDep, person: PersonDep, form: FormDep) -> Response:
    problem = _attempt(view, person, form, lambda editor: editor.rename(form.get("old", ""), form.get("new", "")))
    return _page(view, "edit_rename.html", person, form, problem) if problem else _to_list(view)


@router.get("/edits/delete")
def delete_form(view: ViewDep, person: PersonDep, kind: Kind, number: IdQuery) -> Response:
    return _delete_page(view, person, kind, number)


@router.post("/edits/delete")
def delete(view: ViewDep, person: PersonDep, form: FormDep, kind: Kind, number: IdQuery) -> Response:
    problem = _attempt(view, person, form, lambda editor: editor.delete(kind, number))
    return _delete_page(view, person, kind, number, form, problem) if problem else _to_list(view)


@router.post("/edits/undo")
def undo(view: ViewDep, person: PersonDep, form: FormDep) -> Response:
    editor = _editor(view, person, form)
    edits: list[Edit] = [edit for edit in view.store.edits(view.project) if edit.key == form.get("key")]
    if not edits:
        raise NotFoundError("this project has no such edit")
    editor.undo(edits)
    return _to_list(view)


def _editor(view: View, person: SignedIn | None, form: QueryParams) -> Editor:
    if person is None:
        raise HTTPException(403, "nothing was changed: this needs a sign-in with a token that may write")
    if not person.proves(form.get("proof", "")):
        raise HTTPException(400, "the form is not from this sign-in, so nothing was changed. Open its page again")
    return Editor(view.store, view.project, person.who, form.get("reason"))


def _attempt(view: View, person: SignedIn | None, form: QueryParams, act: Callable[[Editor], object]) -> str | None:
    """What is wrong with the form, if anything."""
    editor = _editor(view, person, form)
    try:
        act(editor)
    except UnavailableError:
        raise
    except BenchError as error:
        return str(error)
    return None


def _to_list(view: View) -> Response:
    view.findings.prepare_soon(view.project)
    return RedirectResponse(view.url("/edits"), 303)


def _page(
    view: View,
    template: str,
    person: SignedIn | None,
    form: QueryParams | None = None,
    problem: str | None = None,
    **context: Any,
) -> Response:
    """A form that was refused comes back as it was filled in."""
    context |= {"form": form or QueryParams(), "problem": problem, "longest": MAX_REASON_LENGTH}
    return view.render(template, status=422 if problem else 200, person=person, **context)


def _accept_page(view: View, person: SignedIn | None, commit: str, testbed: str, *sent: Any) -> Response:
    groups = [group for group in view.findings.trend(view.project, testbed).now().groups if group.run.commit == commit]
    by_name: dict[str, list[Any]] = {}
    for shift in (shift for group in groups for shift in group.shifts if not shift.accepted):
        by_name.setdefault(shift.name, []).append(shift)
    return _page(view, "edit_accept.html", person, *sent, commit=commit, testbed=testbed, shifts=by_name)


def _delete_page(view: View, person: SignedIn | None, kind: Kind, number: int, *sent: Any) -> Response:
    stored = view.store.run_summary(number) if kind == "run" else view.findings.comparison(number)
    if stored.project != view.project:
        raise NotFoundError(f"the store has no {kind} {number}")
    return _page(view, "edit_delete.html", person, *sent, kind=kind, number=number, stored=stored)
