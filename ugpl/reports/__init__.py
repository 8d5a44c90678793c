"""This package makes what people look at: tables, pages, plots and rendered video."""
