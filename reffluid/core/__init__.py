"""What every other part stands on: values, programs, scopes, errors and the backend interface."""
