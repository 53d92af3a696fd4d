import numpy as np

from cajole.papers import deception


def test_the_deception_paper_reproduces(monkeypatch):
    monkeypatch.setattr(deception, "RUNS", 96)
    findings = deception.reproduce()
    assert [row.quantity for row in findings.comparisons if not row.agrees] == []
    assert findings.as_expected and len(findings.corrections) == 5
    for panel in findings.figures.values():
        for dimensions, values in panel.values():
            assert values.shape == tuple(len(panel[name][1]) for name in dimensions)
            assert values.dtype.kind != "f" or np.isfinite(values).all()
    final = dict(
        zip(findings.figures["figure_3"]["case"][1], findings.figures["figure_3"]["distance"][1][:, -1], strict=True)
    )
    assert final.pop("deceived") > 0.6 and max(final.values()) < 0.1
