from cnnlab.config.training import EarlyStopping, Plateau, Train
from cnnlab.runs.history import best_index, plateau_factor, should_stop


def history(*pairs):
    return tuple({"val_accuracy": accuracy, "val_loss": loss} for accuracy, loss in pairs)


def test_the_monitor_picks_the_best_epoch_and_the_loss_breaks_ties():
    rows = history((0.5, 0.1), (0.8, 0.6), (0.8, 0.5), (0.7, 0.4))
    assert (best_index(rows, "val_accuracy"), best_index(rows, "val_loss")) == (2, 0)
    assert best_index(({"loss": 1}, {"loss": 2}), "val_accuracy") == 1


def test_early_stopping_counts_from_that_same_epoch():
    train = Train(monitor="val_accuracy", early_stopping=EarlyStopping(patience=2))
    rows = history((0.8, 0.9), (0.7, 0.5), (0.7, 0.4))
    assert not should_stop(rows[:2], train) and should_stop(rows, train)


def test_each_plateau_cuts_once():
    rows = history(*[(0, loss) for loss in (1, 2, 2, 2, 0.5, 2, 2)])
    factors = [plateau_factor(rows[:n], Plateau(factor=0.5, patience=2)) for n in range(1, 8)]
    assert factors == [1, 1, 0.5, 0.5, 0.5, 0.5, 0.25]
