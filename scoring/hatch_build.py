"""Puts indic-nlp-library into the wheel, whole and with its licence.

As a dependency it would bring pandas and Sphinx, 160 MB that its normalizers never import.
"""

from importlib.metadata import files

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WithIndicNormalizers(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        included = build_data["force_include"]
        for file in files("indic-nlp-library") or []:
            if file.name == "LICENSE":
                included[str(file.locate())] = "indicnlp/LICENSE"
            elif file.suffix == ".py":
                included[str(file.locate())] = str(file)
