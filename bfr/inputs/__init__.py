"""Reading and checking what the user gives, without Spark and without writing anything."""
