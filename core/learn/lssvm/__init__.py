"""The default method: a least-squares support vector machine (LS-SVM) on the adapted source and the target."""
