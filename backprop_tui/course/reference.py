"""The five rules and the glossary."""

RULES = (
    ("upstream × local", "Each edge carries back the gradient that arrived, times its own slope."),
    ("add", "For a + b, both slopes are 1: the gradient passes on unchanged."),
    ("multiply", "For a × b, each factor's slope is the other factor."),
    ("tanh", "For h = tanh(z), the slope is 1 − h²: near ±1, little gets through."),
    ("branches add", "A value that is used twice gets the sum of both contributions."),
)

GLOSSARY = (
    ("parameter", "A number that training may change. Also called a weight."),
    ("loss", "One number for how wrong the model is. Lower is better."),
    ("slope", "How fast one value changes as another grows: a derivative."),
    (
        "gradient ∂",
        "The slope of the loss by a value. For all parameters at once, it points uphill.",
    ),
    ("forward pass", "Working out every value, from the inputs to the loss."),
    ("backward pass", "Working out every gradient, from the loss back: backpropagation."),
    ("upstream", "The gradient that arrives at an operation from the side of the loss."),
    ("local", "The slope of one operation's result by one of its operands."),
    ("contribution", "upstream × local: what one edge adds to a gradient."),
    ("step", "Moving every parameter at once, a little, against its gradient."),
    ("learning rate", "What the gradient is multiplied by to give the step: lr."),
    ("steepness", "The length of the gradient."),
    ("contour", "A line of equal loss. The gradient crosses it at a right angle."),
    ("diverge", "To run away: each step overshoots further than the last."),
    ("converge", "To settle where the gradient is almost zero."),
    ("saturated", "So far out on a flat tail that almost no gradient passes."),
    ("corner", "A point with one slope to its left and another to its right."),
    ("mini-batch", "A few rows of the data, which stand in for all during one step."),
    ("optimizer", "The rule that turns gradients into steps."),
    ("layer", "Units that read the same inputs. Each sums them by weight, and bends the sum."),
    ("activation", "The bend that a unit applies, and also the value that results."),
    ("held-out", "Rows that training never sees, kept to test on."),
    ("overfit", "To fit the training rows better while the held-out rows get worse."),
    ("embedding", "A trained vector of numbers that stands for a word."),
)
