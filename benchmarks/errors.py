"""Whether `fit.mcse` is honest: the means' spread over seeds, in units of the stated error."""

import numpy as np

import ewa_pymc as ewa

_SEEDS = 30


def run(tables: dict) -> None:
    for name, (X, y) in ({"simulated": ewa.simulate(100, 1000, 5, 0.5, 0)[:2]} | tables).items():
        for temperature in (None, 1):
            chosen = ewa.fit(X, y, temperature=temperature, method="ep")
            settings = chosen.lam, chosen.temperature, chosen.sigma
            for method in ("importance", "nuts"):
                options = {"family": chosen.family, "progressbar": False}
                fits = (ewa.fit(X, y, *settings, method, seed=k, **options) for k in range(_SEEDS))
                coef, mcse, sd = np.stack([(fit.coef, fit.mcse, fit.sd) for fit in fits], axis=1)
                sampled = mcse.all(axis=0)
                ratios = coef.var(axis=0, ddof=1)[sampled] / np.mean(mcse**2, axis=0)[sampled]
                print(
                    f"{name:14}T = {chosen.temperature:<8.3g}{method:11} spread/mcse "
                    f"{ratios.mean() ** 0.5:.2f}; median mcse {np.median(mcse / sd):.4f} sd",
                    flush=True,
                )
