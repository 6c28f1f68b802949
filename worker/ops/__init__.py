"""Running a relay and watching it: health, the doctor, Flower, logs and the HTTP server."""
