"""One pair: attributions, reasons, what-ifs and counterfactuals."""
