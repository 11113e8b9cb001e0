"""Labels and their errors as pictures. The report, the viewer and the mp4 export share them."""
