"""A demonstration on BasicMotions: ``python -m sktime_xrocket``."""

import argparse

from sktime.datasets import load_basic_motions

from sktime_xrocket import Explainer, XRocketClassifier

CHANNELS = ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]


def main() -> None:
    """Fit on a smart watch's recordings of four activities, and explain the model."""
    parser = argparse.ArgumentParser(
        "python -m sktime_xrocket", description=main.__doc__
    )
    parser.add_argument(
        "--report", help="write an HTML report here (needs the plot extra)"
    )
    report = parser.parse_args().report

    X_train, y_train = load_basic_motions(split="train")
    X_test, y_test = load_basic_motions(split="test")
    X_train.columns = X_test.columns = CHANNELS
    model = XRocketClassifier().fit(X_train, y_train)
    print(
        f"BasicMotions: {len(model.transformer_.feature_map_):,} features, ridge head"
    )
    print(f"Test accuracy: {model.score(X_test, y_test):.1%}")

    groups = {"accelerometer": CHANNELS[:3], "gyroscope": CHANNELS[3:]}
    explainer = Explainer(
        model, X_train, y_train, sampling_rate=10, channel_groups=groups
    )
    print("\nImportance by channel:")
    for channel, share in explainer.importance()["importance"].items():
        print(f"  {channel:8}{share:4.0%}")
    print("\nMost telling features:")
    for name, sentence in explainer.top_features(5)["sentence"].items():
        print(f"  {name}\n    {sentence}")
    hertz = explainer.spectrum()["signal"].idxmax()
    print(f"\nThe frequency that tells most: {hertz:.1f} Hz")
    if report:
        print(f"\nReport: {explainer.report(report, X_test, y_test)}")


if __name__ == "__main__":
    main()
