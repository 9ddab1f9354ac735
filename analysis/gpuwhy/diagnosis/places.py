"""The source line of a finding, and the other places that it concerns."""

from gpuwhy.diagnosis import lines
from gpuwhy.diagnosis.result import Finding
from gpuwhy.facts.analysis import Analysis
from gpuwhy.facts.static_kernel import StaticKernel
from gpuwhy.profile.format import Kernel, Profile
from gpuwhy.profile.types import Location, Site
from gpuwhy.rules.base import KernelCause


def add_site(finding: Finding, site: Site) -> None:
    """Places a finding at a call that the host made."""
    if site.location:
        finding.file, finding.line = site.location.file, site.location.line
    finding.line_hint = lines.site_hint(site)


class KernelPlaces:
    def __init__(self, kernel: Kernel, analysis: Analysis, profile: Profile) -> None:
        self._kernel, self._analysis, self._profile = kernel, analysis, profile
        program = profile.program
        #: Where its typical launch was made.
        self.site = program.sites[kernel.site] if program and kernel.site is not None else Site()
        self._code = None if kernel.code is None else profile.codes[kernel.code]

    def _location(self, cause: KernelCause) -> Location | None:
        code, places = self._code, {"launch": self.site.location}
        if code:
            places["code"] = lines.blamed_line(code, cause.blame)
            if self._analysis.facts_of(StaticKernel):  # It has no launch to point at.
                places["launch"] = places["code"] or next(iter(code.locations), None)
        order = ("launch", "code") if self._kernel.library else cause.fix.places
        return next(filter(None, map(places.get, order)), None)

    def add_to(self, finding: Finding, cause: KernelCause) -> None:
        if location := self._location(cause):
            finding.file, finding.line = location.file, location.line
        if self._kernel.library:
            if self._profile.holds_every_launch:
                finding.line_hint = lines.site_hint(self.site)
        elif self._code and not self._code.lines:
            finding.line_hint = lines.kernel_hint(self.site.framework)
