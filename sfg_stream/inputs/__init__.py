"""Turning what users have, such as image files, edges and masks, into the forms that the stages take."""
