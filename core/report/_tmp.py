from ..pauli import _colours,_limits,_stretched
def pauli_picture(scene,window):
    p,v=scene.read(window); c=_colours(p,scene.mode); return _stretched(c,v,_limits(c,v))
