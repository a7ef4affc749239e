"""From each workload's data file to the arrays that a peer's model takes."""

import numpy as np
import pandas as pd

BLANKED_PENGUINS = [11, 26, 29, 32, 37, 45, 50, 62, 66, 105, 109, 122, 172, 188, 203, 213, 226, 252, 255, 272]


def standardize(x):
    return np.asarray((x - np.nanmean(x)) / np.nanstd(x, ddof=1))


def codes(column):
    positions, levels = pd.factorize(column, sort=True)
    return {"g": positions, "J": len(levels)}


def basis(x, knots):
    from scipy.interpolate import BSpline

    return BSpline.design_matrix(x, np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3], 3).toarray()


def regression(x, y, intercept, slope_sd, rate):
    return {"X": x, "y": np.asarray(y), "a_mean": intercept[0], "a_sd": intercept[1], "b_sd": slope_sd, "rate": rate}


def rugged(path):
    d = pd.read_csv(path, sep=";").dropna(subset="rgdppc_2000")
    y, x = np.log(d.rgdppc_2000.to_numpy()), (d.rugged / d.rugged.max()).to_numpy()
    return {"y": y / y.mean(), "x": x - 0.215, **codes(2 - d.cont_africa)}


def cherry(path):
    d = pd.read_csv(path, sep=";").dropna(subset="doy")
    year = d.year.to_numpy(float)
    x = basis(year, np.quantile(year, np.linspace(0, 1, 15)))
    return regression(x, d.doy, (100, 10), np.full(17, 10.0), 1)


def boreal(path):
    d = pd.read_csv(path, sep="\t")
    east, north = (basis(v, np.linspace(v.min(), v.max(), 10)) for v in (d.x.to_numpy(), d.y.to_numpy()))
    x = np.column_stack([standardize(d.Wet), (east[:, :, None] * north[:, None, :]).reshape(len(d), -1)])
    return regression(x, standardize(d.NDVI), (0, 1), np.full(145, 2.0), 2)


def penguins(path):
    d = pd.read_csv(path).dropna(subset="bill_depth_mm")
    mass = d.body_mass_g.to_numpy(float, copy=True)
    missing = np.array(BLANKED_PENGUINS) - 1
    mass[missing] = np.nan
    return {
        "y": standardize(d.bill_depth_mm),
        "x": np.nan_to_num(standardize(mass)),
        "missing": missing,
        **codes(d.species),
    }


def slopes(path):
    d = pd.read_csv(path, sep=";")
    return {"y": d["use.contraception"].to_numpy(), "x": d.urban.to_numpy(float), **codes(d.district)}


def trolley(path):
    d = pd.read_csv(path, sep=";")
    x = np.column_stack([d.action, d.contact, d.intention, d.intention * d.action, d.intention * d.contact])
    return {"X": x.astype(float), "y": d.response.to_numpy() - 1}


def linear(path):
    d = pd.read_csv(path)
    return regression(d.filter(like="x").to_numpy(), d.y, (0, 1), np.ones(10), 1)


def intercepts(path):
    d = pd.read_csv(path)
    return {"y": d.y.to_numpy(), "x": d.x.to_numpy(), **codes(d.g)}


PREPARE = {
    "rugged": rugged,
    "cherry": cherry,
    "boreal": boreal,
    "penguins": penguins,
    "slopes": slopes,
    "trolley": trolley,
    "linear": linear,
    "logistic": linear,
    "intercepts": intercepts,
}
MODEL_OF = {"cherry": "linear", "boreal": "linear"}
"""Workloads that share another's model."""
_REPORTED = {
    "logistic": "a b",
    "penguins": "a b nu sigma_mass sigma imputed",
    "slopes": "a b means sigma rho",
    "trolley": "b cutpoints",
    "intercepts": "a a_bar b tau sigma",
}


def for_stan(workload, path):
    from_one = {"g", "missing"} | ({"y"} if workload == "trolley" else set())
    data = {name: value + 1 if name in from_one else value for name, value in PREPARE[workload](path).items()}
    return data | {
        "N": len(data["y"]),
        "K": data["X"].shape[1] if "X" in data else 0,
        "M": len(data.get("missing", ())),
    }


def reported_in(workload):
    return _REPORTED.get(workload, "a b sigma").split()
