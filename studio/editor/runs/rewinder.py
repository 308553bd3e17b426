"""Gives a run as it stood at any event, without folding it from its start each time."""

from studio.editor.runs.progress import Progress

_MOST_MILESTONES = 24
_LEAST_STRIDE = 500


class Rewinder:
    def __init__(self, present: Progress, least_stride: int = _LEAST_STRIDE) -> None:
        self._present = present
        self._stride = max(least_stride, len(present.times) // _MOST_MILESTONES)
        self._milestones: list[Progress] = []
        """The run after one stride of events, after two, and so on."""
        self._moment = Progress()

    def at(self, count: int) -> Progress:
        """The run after `count` events. It is good until the next call."""
        passed = min(count // self._stride, len(self._milestones))
        if not passed * self._stride <= len(self._moment.times) <= count:
            self._moment = self._copy(self._milestones[passed - 1]) if passed else Progress()
        moment = self._moment
        for event in self._present.trace.events[len(moment.times) : count]:
            moment.add(event)
            if len(moment.times) == (len(self._milestones) + 1) * self._stride:
                self._milestones.append(self._copy(moment))
        return moment

    def _copy(self, moment: Progress) -> Progress:
        count, extents = len(moment.times), self._present.extents
        spans = moment.trace.spans.items()
        return moment.copy([span for span, record in spans if not record.settled or extents[span][1] >= count])
