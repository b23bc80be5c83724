"""MongoDB: the connection, migrations, backups, and one module for each collection."""
