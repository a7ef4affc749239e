"""The models that Python gives to a task, where the command line gives a Project."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bcm.errors import InputError, Say
from bcm.formulas.recognising import is_formula
from bcm.inference.settings import Settings
from bcm.language.stan_outline import is_stan
from bcm.workflow.fitting import make_fit, settings_for, to_be_fitted
from bcm.workflow.inputs import Inputs, read_spec, spec_place, spec_source
from bcm.workflow.provenance import NamedFit, Options, Place
from bcm.workflow.store.guarding import Guard


@dataclass(frozen=True)
class Unfitted:
    spec: str | os.PathLike[str]
    """Its text, its file, its name in the catalogue, or a formula."""
    options: Options
    say: Say

    def inputs(self) -> Inputs:
        spec = self.spec
        if isinstance(spec, str) and is_stan(spec):
            return Inputs(Place("memory", "program"), spec_source("model.stan", spec), self.options)
        is_text = isinstance(spec, str) and (
            "\n" in spec or ("~" in spec and "(" in spec and not spec.endswith(".bcm"))
        )
        if is_text and isinstance(spec, str) and not is_formula(spec):
            return Inputs(Place("memory", "spec"), spec_source("model", spec), self.options)
        if not isinstance(spec, str | os.PathLike):
            raise InputError("the first argument is a spec: its text, its file, or its name in the catalogue")
        place = spec_place(os.fspath(spec)) or Place("file", os.fspath(spec))
        return Inputs(place, read_spec(place), self.options)

    def fit_each(self) -> Iterator[NamedFit]:
        settings = settings_for(inputs := self.inputs())
        yield NamedFit(inputs.name, *make_fit(inputs, to_be_fitted(inputs, self.say), settings, self.say))

    def swept(self, values: Mapping[str, Sequence[str]]) -> tuple[Inputs, Settings]:
        return (inputs := self.inputs()), settings_for(inputs)


class AtHand:
    """Fits, or draws from priors, that are already made."""

    def __init__(self, fits: list[NamedFit], say: Say) -> None:
        self._fits, self.say = fits, say
        self.names = self.models = [each.name for each in fits]
        self.is_prior = any(each.fit.is_prior for each in fits)
        read = [place for each in fits if each.origin for place in (each.origin.spec, *each.origin.data)]
        self.guard = Guard(say, read)

    def fits(self) -> list[NamedFit]:
        return self._fits
