"""The phases from a spec and a table to a model that is ready to fit."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bcm.errors import counted, listing
from bcm.language.syntax import Spec
from bcm.model.binding.bound import Bound, Learnt, bind
from bcm.model.binding.cells import in_cells
from bcm.model.binding.cut_series import require_uncut
from bcm.model.binding.data_checks import check_data, check_requirements, data_notes
from bcm.model.binding.extents import position_notes
from bcm.model.binding.imputation import impute, imputed_columns, without_unmeasured_levels
from bcm.model.binding.merging import without_merges, without_plain_merges
from bcm.model.binding.outcome_codes import with_outcome_codes
from bcm.model.binding.signs import with_implied_signs
from bcm.model.binding.slips import refuse_slips
from bcm.model.binding.spectra import with_spectra
from bcm.model.checker import check_spec
from bcm.model.graph.expressions import ROWS
from bcm.model.graph.model import Model
from bcm.model.queries.gaussian_processes import check_distances, with_distances_by_level
from bcm.tables.saved import is_format_1
from bcm.tables.table import Table


class Problem(NamedTuple):
    spec: Spec
    constants: Mapping[str, str]
    bound: Bound

    @property
    def unimputed(self) -> Bound:
        """The graph as written, in which a column with missing cells is data like any other."""
        return self.bound.before_imputing or self.bound

    @property
    def model(self) -> Model:
        return self.bound.model

    def roles(self) -> str:
        """One line on what was taken as outcomes, parameters and rows."""
        bound, model = self.bound, self.model
        outcomes = list(dict.fromkeys(factor.shown for factor in model.likelihoods))
        sized = [(self.model.shown(name), bound.shape(model.nodes[name].dims)) for name in model.reported]
        parameters = [f"{name}[{'x'.join(map(str, shape))}]" if shape else name for name, shape in sized]
        parts = [f"outcome{'s' * (len(outcomes) > 1)} {listing(outcomes) or 'none'}"]
        parts.append(f"parameter{'s' * (len(parameters) > 1)} {listing(parameters, most=12)}")
        parts += [f"hidden {listing([each.shown for each in model.hidden])}"] * bool(model.hidden)
        if ROWS in model.extents:
            used, offered = bound.size(ROWS), bound.table.row_count
            parts.append(counted(used, "row") + (f" of {offered:,}" if offered not in (None, used) else ""))
        return "; ".join(parts)

    def notes(self) -> list[str]:
        return list(
            dict.fromkeys(
                [
                    *self.model.notes,
                    *data_notes(self.unimputed),
                    *position_notes(self.bound),
                    *self._imputed(),
                    *self._hidden(),
                ]
            )
        )

    def _hidden(self) -> Iterator[str]:
        for name in (each.shown for each in self.model.hidden if not each.dims):
            yield f"'{name}' is one hidden category, which all rows share. For one in each row, write {name}[i] ~"

    def _imputed(self) -> Iterator[str]:
        for column in imputed_columns(self.model):
            cells = counted(self.bound.size(self.model.nodes[column.parameter].dims[0]), "missing cell")
            yield f"'{column.shown}' has {cells}, imputed as {self.model.shown(column.parameter)}[ROW]"


def prepare(
    spec: Spec,
    table: Table,
    constants: Mapping[str, str],
    learnt: Learnt | None = None,
    prior_only: bool = False,
) -> Problem:
    """`learnt` is what a saved fit froze."""
    by_cell, table = in_cells(spec, table)
    plain_spec, named = without_plain_merges(by_cell)
    model, also_named, priors = without_merges(check_spec(plain_spec, table, constants, prior_only))
    as_written = with_outcome_codes(bind(with_distances_by_level(model), table, learnt))
    if learnt is None:
        check_requirements(as_written)
    measured = without_unmeasured_levels(as_written)
    unimputed = with_spectra(measured if is_format_1(table) else with_implied_signs(measured))
    if learnt is None:
        refuse_slips(unimputed, by_cell)
        require_uncut(unimputed)
    bound = impute(unimputed, named | also_named, priors)
    check_data(bound)
    check_distances(bound)
    return Problem(spec, constants, bound)
