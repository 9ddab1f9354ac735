"""Tells a program's cards apart, though each process numbers them for itself."""

from collections.abc import Callable, Sequence

from gpuwhy.profile.format import Ceilings, Profile
from gpuwhy.record import journal
from gpuwhy.trace.devices import set_cards


class Cards:
    def __init__(self, journals: Sequence[journal.Journal]) -> None:
        #: Each card keeps the ordinal that it first had, unless another card has that.
        self.by_index: dict[int, journal.Device] = {}
        self._indices: dict[str, int] = {}
        for device in (device for log in journals for device in log.all(journal.Device)):
            if device.uuid not in self._indices:
                is_taken = device.ordinal in self.by_index
                index = max(self.by_index) + 1 if is_taken else device.ordinal
                self.by_index[index], self._indices[device.uuid] = device, index

    def indices_of(self, log: journal.Journal) -> dict[int, int]:
        """For one process: each ordinal -> the card's index."""
        return {device.ordinal: self._indices[device.uuid] for device in log.all(journal.Device)}

    def add_to(
        self, profile: Profile, measure: Callable[[journal.Device], Ceilings | None]
    ) -> None:
        """Cards of one model share their ceilings. The profile has those of the first card."""
        first = profile.card
        main = set_cards(profile, {index: own.card() for index, own in self.by_index.items()})
        if main and profile.card != first:
            profile.ceilings = measure(self.by_index[main.index])
        measured: dict[tuple[str, int], Ceilings | None] = {}
        for device in profile.devices:
            if card := device.card:
                if (card.name, card.sms) not in measured:
                    measured[card.name, card.sms] = measure(self.by_index[device.index])
                device.ceilings = measured[card.name, card.sms]
