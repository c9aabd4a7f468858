import numpy as np

from cnnlab.tasks.registry import TASKS

TASK = TASKS["single_label"]


def test_on_unbalanced_data_a_rare_answer_is_as_sure_as_it_is_right():
    rng = np.random.default_rng(0)
    rare = rng.random(22_000) < 1 / 11
    # What a model trained with balanced weights would say.
    logits = np.column_stack([0 * rare, 1.6 * (rng.normal(1.6 * rare) - 0.8)])
    truth = np.column_stack([~rare, rare])

    def gap(probabilities):
        answered = probabilities[:, 1] > 0.5
        return probabilities[answered, 1].mean() - rare[answered].mean()

    fitted = TASK.calibrate(logits[:2000], truth[:2000], np.array([1000, 100]))
    assert gap(TASK.probabilities(logits)) > 0.3
    assert abs(gap(TASK.probabilities(fitted.applied(logits)))) < 0.1


def test_a_handful_of_rare_answers_is_too_few_to_correct_by():
    def shift(answers):
        logits = np.tile([3.0, 0.0], (500, 1))
        logits[:answers] = 0, 3
        rare = np.arange(500) < answers // 2
        return TASK.calibrate(logits, np.column_stack([~rare, rare]), np.array([490, 10])).shift

    assert not any(shift(5)) and shift(20)[1] < 0
