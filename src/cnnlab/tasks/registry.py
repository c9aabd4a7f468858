"""Every task, by its name in `data.task`."""

from cnnlab.tasks.multi_label import MultiLabel
from cnnlab.tasks.single_label import SingleLabel
from cnnlab.tasks.task import Task

TASKS: dict[str, Task] = {task.name: task for task in (SingleLabel(), MultiLabel())}
