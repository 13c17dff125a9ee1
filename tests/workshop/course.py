"""A lecturer's small course: a lesson, a scenario, and a table with one row that is dropped."""

LESSON = """
format = 1
title = "Trips"

[[page]]
title = "Which way"
scenario = { loss = "(x - 3)^2", parameters = { x = 0 } }
ask = "Which way is downhill?"
options = [{ text = "=left", why = "No." }, { text = "right", why = "Yes.", correct = true }]

[[page]]
title = "Get there"
lock = []
ask = "Reach the bottom."
goal = ["loss < 1e-9"]
solution = ["step 200"]

[[page]]
title = "Say it"
ask = "Why?"
model = "Because."
"""
SCENARIO = """
format = 1
title = "Fares"
loss = "(w*miles - fare)^2"
parameters = { w = 0 }
data = { file = "fares.csv" }
"""


def write_course(folder):
    folder.mkdir()
    (folder / "1-trips.toml").write_text(LESSON)
    (folder / "fares.toml").write_text(SCENARIO)
    (folder / "fares.csv").write_text("miles,fare,driver\n1,2,ann\n2,4,bo\n3,,cy\n4,8,di\n")
    return folder


TEST = """
format = 1
title = "Monday's quiz"
test = true
tries = 2

[[page]]
title = "A slope"
scenario = { loss = "1.7*x^3", parameters = { x = 1 } }
draw = { x = [11, 9000, 1] }
hide = true
ask = "What is the slope at x = {x}?"
answer = "grad_x"
tolerance = 0.5
points = 3
slips = [{ answer = "loss", why = "SECRET slip" }]
hints = ["SECRET hint"]
explain = "SECRET explanation"

[[page]]
title = "A sign"
scenario = { loss = "(x - 3)^2", parameters = { x = 0 } }
ask = "Which way is downhill?"
tries = 1
options = [
  { text = "left", why = "SECRET wrong" },
  { text = "right", why = "SECRET right", correct = true },
  { text = "neither", why = "SECRET other" },
]

[[page]]
title = "A gradient"
ask = "Write it."
write = ["dx"]
lines = "dx = 2*(x - 3)  # SECRET lines"
points = 2

[[page]]
title = "A goal"
ask = "Reach the bottom."
goal = ["loss < 1e-9"]
solution = ["lr 0.4321", "step 20"]
explain = "SECRET ending"

[[page]]
title = "A reason"
ask = "Why?"
model = "SECRET model"
"""
