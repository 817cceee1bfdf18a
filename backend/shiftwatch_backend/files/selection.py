"""Which table, which derived features and which events of a file a monitor looks at."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from shiftwatch_backend.files.expressions import Expression
from shiftwatch_backend.files.report import quoted
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Sample

Name = Annotated[str, Field(min_length=1, max_length=500)]
Formula = Annotated[
    str, Field(min_length=1, max_length=2000), AfterValidator(lambda text: Expression(text).text)
]


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    table: Name | None = Field(default=None, description="The table, in files with several.")
    derived: dict[Name, Formula] = Field(
        default={},
        max_length=100,
        description='New columns, such as {"pt": "hypot(px, py)"}. They may use each other.',
    )
    cut: Formula | None = Field(
        default=None, description="The events to keep, such as 'nMuon >= 2 and Muon_pt[0] > 20'."
    )
    text: list[Name] = Field(
        default=[], description="Columns of a text file to read as labels, not as numbers."
    )

    def inputs(self) -> list[str]:
        """The file's columns that the expressions use."""
        formulas = [*self.derived.values(), *filter(None, [self.cut])]
        used = (name for formula in formulas for name in Expression(formula).columns)
        return [name for name in dict.fromkeys(used) if name not in self.derived]

    def apply(self, sample: Sample) -> Sample:
        columns = {name: c for name, c in sample.columns.items() if name not in self.derived}
        # JSON objects lose their order in some databases, so the order of use decides.
        waiting = {name: Expression(formula) for name, formula in self.derived.items()}
        while waiting:
            ready = [name for name, e in waiting.items() if waiting.keys().isdisjoint(e.columns)]
            if not ready:
                raise InputError(
                    f"The derived feature {quoted(min(waiting))} depends on itself. Give it a "
                    "name that no column of the file has."
                )
            for name in ready:
                columns[name] = waiting.pop(name).column(columns)
        selected = Sample(columns)
        return selected.take(Expression(self.cut).passes(columns)) if self.cut else selected
