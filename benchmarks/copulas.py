"""dcvar.copulas beside pyvinecopulib, one thread each, and the cost of CIC and CvM.

Run `python -m benchmarks.copulas`. Each figure is the minimum CPU time of repeated, interleaved calls.
"""

import time
import timeit
from functools import partial

import numpy as np
import pyvinecopulib as pv
from threadpoolctl import threadpool_limits

from dcvar import copulas as cp

# Our name, the peer's, and the parameters in the peer's order.
SHARED = [
    ("gaussian", "gaussian", {"rho": 0.6}),
    ("t", "student", {"rho": 0.6, "nu": 5.3}),
    ("clayton", "clayton", {"theta": 2.0}),
    ("gumbel", "gumbel", {"theta": 2.0}),
    ("frank", "frank", {"theta": 5.0}),
    ("tawn", "tawn", {"psi1": 0.5, "psi2": 0.8, "theta": 3.0}),
]
TASKS = ("log density", "sampling", "fitting")
BATCH_SECONDS = 0.001  # seconds for which one call is repeated before the next is timed
REFITS = 100  # the brute-force CIC is extrapolated from this many rows


def measure_best_times(*calls, seconds=0.5):
    timers = [timeit.Timer(call, timer=time.thread_time) for call in calls]
    deadline = time.thread_time() + seconds
    best = np.array([timer.timeit(1) for timer in timers])
    while time.thread_time() < deadline:
        for i, timer in enumerate(timers):
            number = int(BATCH_SECONDS / best[i]) + 1
            best[i] = min(best[i], timer.timeit(number) / number)
    return best


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def format_milliseconds(seconds):
    return np.format_float_positional(1000 * seconds, 3, fractional=False, trim="-")


def time_tasks(name, peer_name, params, n):
    """Seconds, ours and the peer's, for each task. Both fits start from raw data, and so include ranking."""
    ours = cp.family(name)(**params)
    kind = getattr(pv.BicopFamily, peer_name)
    peer = pv.Bicop(family=kind, parameters=np.array([list(params.values())]).T)
    raw = np.asfortranarray(ours.sample(n, seed=1))
    data = np.asfortranarray(cp.pseudo_observations(raw))
    u, v = data.T
    np.testing.assert_allclose(ours.logpdf(u, v), np.log(peer.pdf(data)), atol=1e-8)
    controls = pv.FitControlsBicop(num_threads=1)
    fits = {}
    times = [
        measure_best_times(lambda: ours.logpdf(u, v), lambda: np.log(peer.pdf(data))),
        measure_best_times(lambda: ours.sample(n, seed=1), lambda: peer.sample(n, seeds=[1])),
        measure_best_times(
            lambda: fits.update(ours=cp.fit(raw, name)),
            lambda: fits.update(peer=pv.Bicop(family=kind).fit(pv.to_pseudo_obs(raw), controls)),
        ),
    ]
    assert fits["ours"].loglik >= fits["peer"].loglik(data) - 1e-4, "a faster fit must be as good a fit"
    return times


def benchmark_against_peer():
    rows = []
    for n in (500, 100_000):
        times = np.array([time_tasks(*shared, n) for shared in SHARED])
        for (name, *_), pairs in zip(SHARED, times, strict=True):
            cells = (f"{format_milliseconds(a)} / {format_milliseconds(b)} ({b / a:.1f}x)" for a, b in pairs)
            rows.append([f"{n:,}", name, *cells])
        means = np.exp(np.log(times[..., 1] / times[..., 0]).mean(axis=0))
        rows.append([f"{n:,}", "**geometric mean**", *(f"**{mean:.1f}x**" for mean in means)])
    print(f"Milliseconds, dcvar / pyvinecopulib {pv.__version__} (speed-up).\n")
    print_table(["N", "Family", *TASKS], rows)


def benchmark_cic(n=6500):
    cases = [(cp.family(name), params) for name, _, params in SHARED if len(params) == 1]
    cases += [(cp.family("amh"), {"theta": -0.8}), (cp.family("fgm"), {"theta": 0.5})]
    cases += [(cp.family("normal_mode", kappa=(2, 1)), {"theta": 0.9})]
    rows = []
    for family, params in cases:
        data = family(**params).sample(n, seed=2)

        def refit_rows(data=data, family=family):
            return [cp.fit(np.delete(data, row, axis=0), family) for row in range(REFITS)]

        fast = measure_best_times(cp.fit(data, family).cic)
        brute = measure_best_times(refit_rows) * n / REFITS
        rows.append([family, format_milliseconds(fast), format_milliseconds(brute), f"{brute / fast:.0f}x"])
    print(f"Re-ranked CIC at N = {n}, in milliseconds; the refits are `fit`, timed on {REFITS} rows.\n")
    print_table(["Family", "`cic()`", "N refits", "Speed-up"], rows)


def benchmark_cvm():
    rows = []
    sample = partial(cp.family("frank")(theta=5).sample, seed=3)
    for n in (10**3, 10**4, 10**5, 10**6):
        (seconds,) = measure_best_times(cp.fit(sample(n), "frank").cvm)
        rows.append([f"{n:,}", format_milliseconds(seconds), f"{1e9 * seconds / (n * np.log2(n)):.0f}"])
    print_table(["N", "`cvm()`, ms", "ns per N log2 N"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark_against_peer()
        benchmark_cic()
        benchmark_cvm()
