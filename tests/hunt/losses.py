"""Seeded losses, with derivatives from SymPy and minima from SciPy, and not from the engine."""

import re
from functools import cache

import numpy as np
import sympy
from scipy.optimize import minimize

# p, q and r are drawn from 0.3 to 3, and u and v from -2 to 2.
FORMULAS = (
    "p*(a + u*b - v)^2 + q*(b - r)^2",
    "(p - a)^2 + 3*q*(b - a^2)^2",
    "(a*b - p)^2",
    "(a*b*c - p)^2 + q*(a^2 + b^2 + c^2)/50",
    "(a^2 + b^2 - p)^2",
    "(a^2 - p)^2 + u*a/3 + q*(b - v*a)^2",
    "(a^2 + b - 4*p)^2 + (a + b^2 - 3*q)^2",
    "sin(p*a)*cos(q*b) + r*(a^2 + b^2)/8",
    "-exp(-(a - u)^2 - p*b^2) - q*exp(-(a + 2)^2 - (b - v)^2)",
    "sqrt(1 + (p*a + u*b)^2) + cosh(b - v)",
    "sqrt(p/30 + (a - u*b)^2) + sqrt(q/10 + (b - v)^2)",
    "log(exp(p*a + u*b) + exp(-q*a + b) + exp(v*a - r*b))",
    "log(1 + p*(a*b - 2)^2) + q*(a - b)^2/10 + cos(3*a)/4",
    "(b*tanh(p*a) - u)^2",
    "p*(a - u)^4 + q*(b - v*a)^2",
    "exp(p*a) - q*a + r*(b - u*a)^2",
    "p*a^2 - q*b^2 + r*b^4/4",
    "log(1 + exp(-p*a - u*b)) + q*(b - v)^2",
    "abs(p*a + u*b - v) + q*(a - r*b)^2",
    "p*abs(a - u) + q*(b - v)^2",
    "p*(a - u)^2 + (b - v)^2 + q*abs(b)",
    "p*a*log(a) + q*(b - u*a)^2",
    "p*sqrt(a) + q*(a - u)^2 + (b - v)^2",
    "p*log(a) + q*(b - u)^2 + a",
    "p*a - q*log(a) + r*(b - u*a)^2",
)
CURVES = (
    "a*x + b",
    "a*x^2 + b*x + c",
    "a*x + b + c*2*x",
    "a*b*x + c",
    "a*exp(-b*x)",
    "a*exp(-b*x) + c",
    "a*x/(b + x)",
    "a*x^b",
    "a*sin(b*x + c)",
    "a*tanh(b*x) + c",
    "a*exp(-(x - b)^2/c^2)",
)
LOGISTIC = "log(1 + exp(-y*(a*x + b)))"


@cache
def _derived(text):
    symbols = {name: sympy.Symbol(name, real=True) for name in "abcpqruvxy"}
    loss = sympy.sympify(text, symbols | {"abs": sympy.Abs})
    ws = [symbols[name] for name in "abc" if symbols[name] in loss.free_symbols]
    gradient = [loss.diff(w) for w in ws]
    hessian = [g.diff(w).replace(sympy.DiracDelta, lambda _: 0) for g in gradient for w in ws]
    given = [*ws, *(symbols[name] for name in "pqruvxy")]
    parts = [loss], gradient, hessian
    return len(ws), [sympy.lambdify(given, part, "numpy", cse=True) for part in parts]


class Loss:
    """Weights are a vector, or a matrix with a column for each of several runs."""

    def __init__(self, random):
        self.constants = np.r_[random.uniform(0.3, 3, 3), random.uniform(-2, 2, 2)].round(2)
        # People type whole numbers, and those land right on corners, tops and saddles.
        if whole := random.random() < 0.4:
            self.constants = np.r_[np.ceil(self.constants[:3]), self.constants[3:].round()]
        self.x = self.y = self.curve = None
        self.decay = 0.0
        kind = random.random()
        self.family = str(random.choice(FORMULAS)) if kind < 0.6 else self._rows(random, kind)
        self.size, self._parts = _derived(self.family)
        named = dict(zip("pqruv", self.constants, strict=True))
        self.text = re.sub(r"\b[pqruv]\b", lambda m: f"({named[m[0]]})", self.family)
        self.start = (random.normal(size=self.size) * random.choice([0.5, 1.5, 4])).round(2)
        self.start = self.start.round() if whole else self.start
        if self.curve or "(a)" in self.family:
            self.start = np.abs(self.start) + (1 if whole else 0.125)

    def _rows(self, random, kind):
        rows = int(random.integers(5, 30))
        self.x = np.sort(random.uniform(0.2, 5, rows)).round(2) * random.choice([1, 1, 1, 20])
        if kind > 0.95:
            noise = random.choice([0, 0.5]) * self.x.std() * random.normal(size=rows)
            self.y = np.where(self.x + noise > np.median(self.x), 1.0, -1.0)
            return LOGISTIC
        self.curve = str(random.choice(CURVES))
        self.y = self.predicted(random.uniform(0.3, 3, _derived(self.curve)[0]))
        self.y = self.y + random.choice([0, 0.02, 0.3]) * self.y.std() * random.normal(size=rows)
        self.y[random.integers(rows)] += (random.random() < 0.4) * 6 * self.y.std()
        return f"({self.curve} - y)^2"

    def predicted(self, w):
        return _derived(self.curve)[1][0](*w, *self.constants, self.x, None)[0]

    def _part(self, order, w):
        w = np.asarray(w, float)
        if self.x is None:
            values = self._parts[order](*w, *self.constants, None, None)
            return np.array([value + 0 * w[0] for value in values])
        x, y = (column.reshape(-1, *[1] * (w.ndim - 1)) for column in (self.x, self.y))
        zero = 0 * x * w[0]
        values = self._parts[order](*w, *self.constants, x, y)
        return np.add.reduce([value + zero for value in values], 1) / len(x)

    def value(self, w):
        return self._part(0, w)[0] + self.decay * np.square(w).sum(0) / 2

    def gradient(self, w):
        return self._part(1, w) + self.decay * np.asarray(w)

    def hessian(self, w):
        return self._part(2, w).reshape(self.size, -1) + self.decay * np.eye(self.size)

    def bends(self, w):
        hessian = self.hessian(w)
        return np.linalg.eigvalsh(hessian) if np.isfinite(hessian).all() else hessian[0] * np.nan

    def bottom(self, w):
        """Where SciPy gets to from `w`."""

        def value(w):
            return np.nan_to_num(self.value(w), nan=1e300, posinf=1e300)

        if "abs" not in self.family:
            found = minimize(value, w, jac=self.gradient, method="BFGS", tol=1e-14).x
            w = found if value(found) <= value(w) else w
        options = {"xatol": 1e-10, "fatol": 1e-15, "maxfev": 600 if "abs" in self.family else 150}
        return minimize(value, w, method="Nelder-Mead", options=options).x

    def lowest(self, w, tries=12):
        """The least loss that is found from `w`, and from other starts."""
        random = np.random.default_rng(0)
        starts = random.normal(size=(self.size, 4000)) * 10 ** random.uniform(-2, 2, (1, 4000))
        starts = starts.T[np.argsort(self.value(starts))[: 8 * tries : 8]]
        return np.nanmin([self.value(self.bottom(start)) for start in (w, *starts)])

    def descend(self, w, rates, name, momentum, steps):
        """The last 100 places of a run at each rate, as (step, parameter, rate)."""
        w, velocity, path = np.add.outer(w, 0 * rates), 0, []
        for step in range(steps):
            gradient = self.gradient(w)
            velocity = momentum * velocity + gradient
            w = w - rates * (gradient + momentum * velocity if name == "nesterov" else velocity)
            path.append(w)
            if step % 200 == 199:
                if not (np.abs(w - path[-99]) > 1e-9 * (1 + np.abs(w))).any():
                    break
                path = path[-100:]
        return np.array(path[-100:])
