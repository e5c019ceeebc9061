"""What scikit-learn's pipelines and model selection need from an sktime estimator."""

from typing import Any

from sklearn.utils import (
    ClassifierTags,
    InputTags,
    RegressorTags,
    Tags,
    TargetTags,
    TransformerTags,
)


class ScikitLearnMixin:
    """Lets an sktime estimator stand in ``Pipeline``, ``cross_val_score`` and so on."""

    # scikit-learn sets this before ``fit`` and deletes it after. sktime's ``reset``
    # would delete it in between, unless the class has an attribute of that name.
    _parent_callback_ctx = None

    def __sklearn_is_fitted__(self: Any) -> bool:
        return bool(self.is_fitted)

    def __sklearn_tags__(self: Any) -> Tags:
        kind = self.get_tag("object_type")
        return Tags(
            estimator_type=None if kind == "transformer" else kind,
            target_tags=TargetTags(required=kind != "transformer"),
            transformer_tags=TransformerTags([]) if kind == "transformer" else None,
            classifier_tags=ClassifierTags() if kind == "classifier" else None,
            regressor_tags=RegressorTags() if kind == "regressor" else None,
            input_tags=InputTags(three_d_array=True),
        )
