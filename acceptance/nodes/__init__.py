"""Node agents: enrolment, resumable uploads and live telemetry."""
