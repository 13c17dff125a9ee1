"""The program of each model of text. It reads `X` and `y`: windows × places, as numbers."""

from backprop_tui.data.spec import Alphabet
from backprop_tui.scenario.text.spec import Text

_LOSS = "loss = mean(softmax_cross_entropy(output, y))\n"
_LOSS_OF_ITEMS = """\
losses = softmax_cross_entropy(output, y)
# An item that a window cuts short does not count.
loss = sum(losses*real)/sum(real)
"""

_TRANSFORMER = """\
letters, context = {letters}, {context}
blocks, width, heads = {blocks}, {width}, {heads}

def weights(inputs, outputs):
    return randn(inputs, outputs)/sqrt(3*inputs)

def by_head(x):  # each head gets a part of x
    parts = x.reshape(len(x), context, heads, -1)
    return parts.swapaxes(1, 2)

def attend(x):
    query = param(weights(width, width))
    key = param(weights(width, width))
    value = param(weights(width, width))
    out = param(weights(width, width))
    queries = by_head(x @ query)
    keys = by_head(x @ key)
    values = by_head(x @ value)
    matches = queries @ keys.swapaxes(2, 3)
    scores = matches/sqrt(keys.shape[-1])
    # No place may see a later one.
    earlier = tril(ones(context, context))
    masked = where(earlier, scores, -np.inf)
    shares = softmax(masked)
    mixed = (shares @ values).swapaxes(1, 2)
    return mixed.reshape(x.shape) @ out

def feed_forward(x):
    up = param(weights(width, 4*width))
    bias = param(zeros(4*width))
    down = param(weights(4*width, width))
    return relu(x @ up + bias) @ down

embedding = param(0.3*randn(letters, width))
position = param(0.3*randn(context, width))
vectors = embedding[X]  # windows × places × numbers
h = vectors + position
for block in range(blocks):
    h = h + attend(layer_norm(h))
    h = h + feed_forward(layer_norm(h))
guess = param(weights(width, letters))
final = layer_norm(h)
output = final @ guess  # scores for the next letter
"""

_LSTM = """\
letters, context, width = {letters}, {context}, {width}

def weights(inputs, outputs):
    return randn(inputs, outputs)/sqrt(3*inputs)

embedding = param(randn(letters, width))
entry = param(weights(width, 4*width))
recurrent = param(weights(width, 4*width))
bias = param(zeros(4*width))
guess = param(weights(width, letters))

vectors = embedding[X]  # windows × places × numbers
inputs = vectors.swapaxes(0, 1) @ entry + bias
state = zeros(len(X), width)
memory = zeros(len(X), width)
states = []
for t in range(context):
    scores = state @ recurrent + inputs[t]
    i, f, g, o = split(scores, 4, axis=1)
    written = sigmoid(i)*tanh(g)
    memory = sigmoid(f)*memory + written
    state = sigmoid(o)*tanh(memory)
    states.append(state)
output = stack(states).swapaxes(0, 1) @ guess
"""

_PAIRS = """\
# A score for each pair of letters.
# Descent ends where counting them would.
pairs = param(zeros({letters}, {letters}))
vectors = pairs[X]  # windows × places × letters
output = vectors
"""


def text_program(spec: Text, alphabet: Alphabet) -> str:
    body = {"transformer": _TRANSFORMER, "lstm": _LSTM, "pairs": _PAIRS}[spec.model]
    sizes = {"blocks": spec.blocks, "width": spec.width, "heads": spec.heads}
    loss = _LOSS_OF_ITEMS if alphabet.listed else _LOSS
    return body.format(letters=len(alphabet.letters), context=alphabet.context, **sizes) + loss
