"""Backward passes as courses set them, each with slips: (typed, mistyped, name, kind)."""

import numpy as np

_RANDOM = np.random.default_rng(5)


def _arrays(**shapes):
    return {name: _RANDOM.normal(size=shape) for name, shape in shapes.items()}


# fmt: off
HOMEWORK = {
    "one neuron": ("""
z = w1*x1 + w2*x2 + b
a = 1/(1 + exp(-z))
L = -(y*log(a) + (1 - y)*log(1 - a))
dL_da = -y/a + (1 - y)/(1 - a)
da_dz = a*(1 - a)
dL_dz = dL_da*da_dz
dL_dw1 = dL_dz*x1
dL_dw2 = dL_dz*x2
dL_db = dL_dz
""", {"w1": 0.5, "w2": -1, "b": 0, "x1": 1, "x2": 1, "y": 1}, [
        ("/a + (1", "/a - (1", "dL_da", "sign"),
        ("dL_da*da_dz", "da_dz", "dL_dz", "missing-upstream"),
        ("dL_da*da_dz", "dL_da", "dL_dz", "missing-local"),
        ("dL_dz*x2", "dL_dz*x1", "dL_dw2", "other"),
    ]),
    "micrograd": ("""
a = Value(2.0); b = Value(-3.0); c = Value(10.0)
e = a*b
d = e + c*a
f = d.tanh()*b
f.grad = 1.0
d.grad += (1 - tanh(d.data)**2)*b.data*f.grad
b.grad += tanh(d.data)*f.grad
e.grad += d.grad
a.grad += c.data*d.grad
a.grad += b.data*e.grad
b.grad += a.data*e.grad
""", {}, [
        ("a.grad += b.data", "a.grad = b.data", "a.grad", "missing-branch"),
        ("a.grad += c.data*d.grad", "a.grad += c.data", "a.grad", "missing-upstream"),
        ("a.grad += c.data*d.grad", "a.grad += d.grad", "a.grad", "missing-local"),
        ("b.grad += tanh", "b.grad -= tanh", "b.grad", "sign"),
    ]),
    "staged": ("""
sigy = 1.0/(1 + math.exp(-y))
num = x + sigy
sigx = 1.0/(1 + math.exp(-x))
xpy = x + y
den = sigx + xpy**2
f = num/den
dnum = 1/den
dden = -num/den**2
dsigx = dden
dxpy = 2*xpy*dden
dx = dxpy
dy = dxpy
dx += (1 - sigx)*sigx*dsigx
dx += dnum
dsigy = dnum
dy += (1 - sigy)*sigy*dsigy
""", {"x": 3, "y": -4}, [
        ("dden = -num", "dden = num", "dden", "sign"),
        ("2*xpy*dden", "xpy*dden", "dxpy", "factor"),
        ("dx += dnum", "dx = dnum", "dx", "missing-branch"),
        ("(1 - sigx)*sigx*dsigx", "dsigx", "dx", "missing-local"),
    ]),
    "ridge": ("""
r = X @ w + b - y
loss = np.mean(r**2) + lam*np.sum(w**2)
grad_w = 2*X.T @ r/len(y) + 2*lam*w
grad_b = 2*np.mean(r)
w -= 0.1*grad_w
""", _arrays(X=(5, 3), w=3, y=5) | {"b": 0.0, "lam": 0.1}, [
        ("X.T @ r", "X @ r", "grad_w", "transposed"),
        ("X.T @ r", "X.T * r", "grad_w", "elementwise"),
        (" + 2*lam*w", "", "grad_w", "missing-branch"),
        ("+ 2*lam*w", "+ lam*w", "grad_w", "factor"),
        ("r/len(y)", "r", "grad_w", "factor"),
        ("2*np.mean(r)", "2*r/len(y)", "grad_b", "not-summed"),
        ("2*np.mean(r)", "2*np.sum(r)", "grad_b", "factor"),
    ]),
    "examples in columns": ("""
m = X.shape[1]
Z1 = np.dot(W1, X) + b1
A1 = np.tanh(Z1)
Z2 = np.dot(W2, A1) + b2
A2 = sigmoid(Z2)
cost = -np.sum(Y*np.log(A2) + (1 - Y)*np.log(1 - A2))/m
dZ2 = (A2 - Y)/m
dW2 = np.dot(dZ2, A1.T)
db2 = np.sum(dZ2, axis=1, keepdims=True)
dZ1 = np.dot(W2.T, dZ2)*(1 - np.power(A1, 2))
dW1 = np.dot(dZ1, X.T)
db1 = np.sum(dZ1, axis=1, keepdims=True)
""", _arrays(X=(2, 5), W1=(4, 2), b1=(4, 1), W2=(1, 4), b2=(1, 1)) | {"Y": [[0, 1, 1, 0, 1]]}, [
        ("(A2 - Y)", "(Y - A2)", "dZ2", "sign"),
        ("np.dot(dZ2, A1.T)", "np.dot(A1, dZ2.T)", "dW2", "transposed"),
        ("np.dot(W2.T, dZ2)", "np.dot(W2, dZ2)", "dZ1", "transposed"),
        ("*(1 - np.power(A1, 2))", "", "dZ1", "missing-local"),
        ("power(A1, 2)", "power(Z1, 2)", "dZ1", "other"),
        ("np.sum(dZ1, axis=1", "np.sum(dZ1, axis=0", "db1", "not-summed"),
    ]),
    "two layers in a function": ("""
def loss_and_gradients(params, X, y, reg=0.05):
    N = X.shape[0]
    h = np.maximum(0, X.dot(params['W1']) + params['b1'])
    scores = h.dot(params['W2'])
    scores -= np.max(scores, axis=1, keepdims=True)
    probs = np.exp(scores)/np.sum(np.exp(scores), axis=1, keepdims=True)
    loss = -np.sum(np.log(probs[np.arange(N), y]))/N
    loss += reg*np.sum(params['W2']*params['W2'])
    grads = {}
    dscores = probs
    dscores[np.arange(N), y] -= 1
    dscores /= N
    grads['W2'] = h.T.dot(dscores) + 2*reg*params['W2']
    dh = dscores.dot(params['W2'].T)
    dh[h <= 0] = 0
    grads['W1'] = X.T.dot(dh)
    grads['b1'] = dh.sum(axis=0)
    return loss, grads
""", _arrays(X=(5, 2), W1=(2, 4), b1=4, W2=(4, 3)) | {"y": [0, 2, 1, 1, 0]}, [
        ("y] -= 1", "y] += 1", "dscores", "sign"),
        ("2*reg*", "reg*", "grads['W2']", "factor"),
        ("['W2'].T)", "['W2'])", "dh", "transposed"),
        ("dh.sum(axis=0)", "dh", "grads['b1']", "not-summed"),
    ]),
    "one-hot labels": ("""
Z = X @ W
P = softmax(Z)
L = -sum(Y*log(P))/len(X)
d_Z = (P - Y)/len(X)
d_W = X.T @ d_Z
""", _arrays(X=(4, 2), W=(2, 3)) | {"Y": np.eye(3)[[0, 2, 1, 2]]}, [
        ("(P - Y)/len(X)", "P - Y", "d_Z", "factor"),
        ("X.T @ d_Z", "d_Z @ X.T", "d_W", "transposed"),
        ("X.T @ d_Z", "d_Z", "d_W", "missing-local"),
    ]),
    "hinge": ("""
margin = y*(X @ w)
loss = mean(maximum(0, 1 - margin)) + 0.5*dot(w, w)
dmargin = -(margin <= 1)/len(y)
dw = X.T @ (dmargin*y) + w
""", _arrays(X=(6, 2), w=2) | {"y": [1, -1, 1, 1, -1, -1]}, [
        ("(dmargin*y)", "dmargin", "dw", "missing-local"),
        ("margin <= 1", "margin <= 0", "dmargin", "other"),
        (") + w", ") - w", "dw", "sign"),
    ]),
    "batch norm": ("""
N = len(x)
mu = x.mean(axis=0)
xc = x - mu
var = (xc**2).mean(axis=0)
xhat = xc/np.sqrt(var + 1e-5)
out = gamma*xhat + beta
loss = np.sum(np.sin(out)*G)
dout = np.cos(out)*G
dbeta = dout.sum(axis=0)
dgamma = (dout*xhat).sum(axis=0)
dxhat = dout*gamma
dvar = np.sum(dxhat*xc, axis=0)*-0.5*(var + 1e-5)**-1.5
dxc = dxhat/np.sqrt(var + 1e-5) + dvar*2*xc/N
dmu = -dxc.sum(axis=0)
dx = dxc + dmu/N
""", _arrays(x=(4, 3), gamma=3, beta=3, G=(4, 3)), [
        (" + dvar*2*xc/N", "", "dxc", "missing-branch"),
        ("dmu/N", "dmu", "dx", "factor"),
        ("(dout*xhat).sum(axis=0)", "dout*xhat", "dgamma", "not-summed"),
        ("*-0.5*", "*0.5*", "dvar", "sign"),
        ("dxc + dmu/N", "dxc", "dx", "missing-branch"),
    ]),
    "through time": ("""
hs = [h0]
for t in range(3):
    hs.append(np.tanh(Wx @ xs[t] + Wh @ hs[t]))
loss = 0.5*np.sum((hs[3] - goal)**2)
dWx = np.zeros_like(Wx)
dWh = np.zeros_like(Wh)
back = hs[3] - goal
for t in reversed(range(3)):
    raw = back*(1 - hs[t + 1]**2)
    dWx += np.outer(raw, xs[t])
    dWh += np.outer(raw, hs[t])
    back = Wh.T @ raw
dh0 = back
""", _arrays(h0=3, xs=(3, 2), Wx=(3, 2), Wh=(3, 3), goal=3), [
        ("dWx += ", "dWx = ", "dWx", "missing-branch"),
        ("Wh.T @ raw", "Wh @ raw", "back", "transposed"),
        ("np.outer(raw, hs[t])", "raw*hs[t]", "dWh", "elementwise"),
    ]),
    "attention": ("""
S = Q @ K.T/sqrt(2)
A = softmax(S)
O = A @ V
loss = sum(O*G)
dO = G
dV = A.T @ dO
dA = dO @ V.T
dS = A*(dA - sum(dA*A, axis=1, keepdims=True))
dQ = dS @ K/sqrt(2)
dK = dS.T @ Q/sqrt(2)
""", _arrays(Q=(3, 2), K=(3, 2), V=(3, 4), G=(3, 4)), [
        ("dS.T @ Q", "dS @ Q", "dK", "transposed"),
        ("dS @ K/sqrt(2)", "dS @ K", "dQ", "factor"),
        ("A*(dA - sum(dA*A, axis=1, keepdims=True))", "A*(1 - A)*dA", "dS", "other"),
        ("A*(dA - ", "A @ (dA - ", "dS", "elementwise"),
    ]),
    "tied weights": ("""
h = sigmoid(W @ x)
r = W.T @ h
loss = sum((r - x)^2)/2
r_grad = r - x
h_grad = W @ r_grad
W_grad = outer(h, r_grad)
W_grad += outer(h_grad*h*(1 - h), x)
""", _arrays(W=(2, 3), x=3), [
        ("W_grad += ", "W_grad = ", "W_grad", "missing-branch"),
        ("outer(h, r_grad)", "outer(r_grad, h)", "W_grad", "transposed"),
        ("h_grad*h*(1 - h)", "h_grad", "W_grad", "missing-local"),
        ("W @ r_grad", "W*r_grad", "h_grad", "elementwise"),
    ]),
    "a name used again": ("""
h = tanh(x @ U)
h = tanh(h @ V)
loss = sum(h^2)
dh = 2*h
first = tanh(x @ U)
dV = first.T @ (dh*(1 - h^2))
dh = (dh*(1 - h^2)) @ V.T
dU = x.T @ (dh*(1 - first^2))
""", _arrays(x=(4, 2), U=(2, 3), V=(3, 3)), [
        ("dh = 2*h", "dh = h", "dh", "factor"),
        ("@ V.T", "@ V", "dh", "transposed"),
    ]),
}
# fmt: on
