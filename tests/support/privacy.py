"""Private values to plant in a table, and a search for them in bytes."""

import numpy as np

SECRET_TEXT = "confidential"
SECRET_NUMBER = 123456.789


def add_secrets(table):
    return table.assign(note=[f"{SECRET_TEXT} {row}" for row in range(len(table))], income=SECRET_NUMBER)


def find_secrets(content):
    secrets = [SECRET_TEXT.encode(), np.float64(SECRET_NUMBER).tobytes()]
    return [secret for secret in secrets if secret in content]
