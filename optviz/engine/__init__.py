"""The one compiled loop. A method is an estimator, an update and a step rule."""
