"""Makes the students' notebooks from course/instructor/, and marks what they hand in."""
