from recwarden.auditing.advice import advice

from .made_up import cost, curve, limited, typical

UNDEFENDED = curve({1000: 0.4, 10_000: 0.7}, leaked=0.1) + curve({1000: 0.3, 30_000: 0.7}, leaked=0.1, attack="replay")


def test_accounts_are_counted_for_the_attack_that_needs_fewest():
    runs = UNDEFENDED + limited("guard", 20, 0.33) + limited("guard", 300, 0.35, attack="replay")
    found = advice(typical(runs=runs, remedies=[cost("guard")]))
    [outlook] = found.remedies[0].outlooks
    assert (outlook.accounts, outlook.campaign, outlook.baseline) == (100, "replay", 0.32)
    assert "With 100 accounts, replay reaches 70%" in found.gets_through[0]


def test_the_strongest_affordable_remedy_is_recommended():
    runs = (
        UNDEFENDED
        + limited("harsh", 5, 0.1)
        + limited("loud", 9, 0.2)
        + limited("guard", 20, 0.35)
        + limited("lax", 900, 0.4)
    )
    costs = [cost("harsh", false_alarm_rate=0.3), cost("loud", 0.05), cost("lax")]
    guard = cost("guard", false_alarm_rate=0.015, calibrated_rate=0.01)
    assert advice(typical(runs=runs, remedies=[*costs, guard])).recommendation.startswith("Recommended: guard.")
    assert advice(typical(runs=runs, remedies=costs[:2])).recommendation.startswith("None is recommended")
