"""Convolutional dictionary learning: min ½‖A(b + Σₖ dₖ ∗ zₖ) − y‖² + λ Σₖ ‖zₖ‖₁ over codes z and unit atoms d."""

from math import prod

import torch
from torch import Tensor
from torch.nn import functional as F

from nullsight_core.schemas.methods import CdlOptions
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.grids import cosine_basis, smooth, rfft, irfft, mirror, laplacian
from nullsight_solvers.task import Outcome, Steps, Task
from nullsight_solvers.tuning import Path, tune

P = dict(K=24, s=6, low=2.0, mom=0.85, rho=1.0, every=3, lr=1.0, rw=0.0, eps=0.1, sw=2, pw=0.0,avg=0.0,ls=1.0)


class Cdl:
    def __init__(self, data: Data) -> None:
        self.fit = Fit(data)
        x = self.x = self.fit.start
        s, K = P["s"], P["K"]
        self.D = cosine_basis((s, s), x.device, K + 1)[1:, None].float()
        self.z = self.analyse(x * 0)
        self.prev = self.z.clone()
        self.n = 0
        self.low = smooth(x, P["low"])
        self.hi = self.hi_prev = x * 0
        self.norm()
        self.w = None; self.mean=None

    def norm(self):
        self.L = float(rfft(self.D, (32, 32)).abs().square().sum(0).max())

    def analyse(self, r):
        s = P["s"]
        return F.conv2d(r[None].contiguous(memory_format=torch.channels_last), self.D.to(memory_format=torch.channels_last), padding=s - 1).contiguous(memory_format=torch.channels_last)

    def synth(self, z, D):
        s = P["s"]
        H, W = self.x.shape[1:]
        planes = (D.flatten(1).T @ z[0].permute(1, 2, 0).flatten(0, 1).T).view(s, s, *z.shape[2:])
        st = planes.stride()
        return planes.as_strided((s, s, H, W), (st[0] - st[2], st[1] - st[3], st[2], st[3]), (s - 1) * (st[2] + st[3])).sum((0, 1))[None]

    def step(self, data: Data, weight: float) -> Tensor:
        m = P["mom"] * self.n / (self.n + 2)
        self.n += 1
        rho = P["rho"] * (weight ** P["pw"])
        v = self.low + self.hi + m * (self.hi - self.hi_prev)
        x = self.fit.prox(data, v, rho, P["sw"])
        r = (x - v) * (1 + rho if not self.fit.blur else 1)
        g = rho / (1 + rho) if not self.fit.blur else rho
        self.low = self.low + P["ls"]*smooth(r, P["low"]) if P["ls"] else smooth(x, P["low"])
        y = self.prev.lerp_(self.z, 1 + m)
        y.add_(self.analyse(r), alpha=1 / self.L)
        t = weight / g / self.L
        if P["rw"]:
            if self.w is None or self.n % 4 == 0:
                a = F.avg_pool2d(self.z.abs().sum(1,keepdim=True), 5, 1, 2)
                self.w = 1 / (1 + a / P["eps"]) ** P["rw"]
            tt = self.w * t
            new = y.sub_(y.clamp(-tt, tt))
        else:
            new = F.softshrink(y, t)
        self.prev, self.z = self.z, new
        self.hi_prev, self.hi = self.hi, self.synth(self.z, self.D)
        if P["lr"] and self.n % P["every"] == 0:
            s = P["s"]
            v = self.low + self.hi
            r = self.fit.prox(data, v, rho, P["sw"]) - v
            cols = F.pad(r[0], (s - 1,) * 4).unfold(0, s, 1).unfold(1, s, 1).permute(2, 3, 0, 1).reshape(s * s, -1)
            Z = self.z[0].permute(1, 2, 0).flatten(0, 1)
            G = (cols @ Z).T.reshape(self.D.shape)
            G = G - (G * self.D).sum((1, 2, 3), keepdim=True) * self.D
            G = G / (Z.square().sum(0).view(-1, 1, 1, 1) + 1e-3)
            d = self.synth(self.z, G)
            a = P["lr"] * (d * r).sum() / (d.square().sum() + 1e-12) * (1 + rho if not self.fit.blur else 1)
            D = self.D + a * G
            self.D = D / D.square().sum((1, 2, 3), keepdim=True).sqrt()
            new = self.synth(self.z, self.D)
            self.hi_prev = self.hi_prev + new - self.hi
            self.hi = new
            self.norm()
        out=self.fit.crop(self.low + self.hi)
        self.mean = out if self.mean is None else out.lerp(self.mean,P["avg"])
        return self.mean


def cdl(task: Task, options: CdlOptions) -> Steps:
    path = Path(max(3 * task.data.sigma, 0.2), 2, 15, 40)
    tuned = yield from tune(Cdl(task.validation.training), task, path, None)
    return Outcome(tuned.image, tuned.validated, {"weight": tuned.weight * task.units.weight})
